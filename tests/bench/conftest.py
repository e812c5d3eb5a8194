import json
import os
import signal
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from compare.bench import stopwatch
from compare.cli import app


@pytest.fixture
def brisk(monkeypatch):
    """Turns of one call, and no wait for idle threads."""
    monkeypatch.setattr(stopwatch, "TURN_SECONDS", 0)
    monkeypatch.setattr(stopwatch, "_MOST_GLANCES", 0)


@pytest.fixture
def bench(tmp_path, monkeypatch, brisk):
    """Runs the command in this process, which saves its imports, and undoes the settings that it makes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    monkeypatch.setattr(sys, "argv", sys.argv)
    environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)

    def run(*args):
        done = CliRunner().invoke(app, ["bench", *map(str, args)])
        done.document = json.loads(done.stdout) if "--json" in args else None
        return done

    yield run
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGTERM, handler)

import json

import pytest
from typer.testing import CliRunner

from compare.cli import app


@pytest.fixture
def bench(as_a_command):
    def run(*args):
        done = CliRunner().invoke(app, ["bench", *map(str, args)])
        done.document = json.loads(done.stdout) if "--json" in args else None
        return done

    return run

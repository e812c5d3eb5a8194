"""Refusing a file to write before the work that it is to hold."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from compare.errors import BadInput


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Each must be a file that can be written, and none may replace an input or another output."""
    taken = {os.path.realpath(path): "an input" for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
        if option == "--plot" and path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise BadInput(f"--plot is {path}; name a .png, .svg or .pdf file.")
        real = os.path.realpath(path)
        try:
            same = next(
                (p for p in taken if p == real or (os.path.exists(p) and path.exists() and path.samefile(p))), None
            )
            if same:
                raise BadInput(f"{option} is {path}, which is also {taken[same]}; name another file.")
            if path.exists() and not path.is_file():
                raise BadInput(f"{option} is {path}, which is a folder or a device; name a file.")
            if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
                raise BadInput(f"{option} is {path}, which is read-only; name another file.")
            tempfile.TemporaryFile(dir=os.path.dirname(real)).close()
        except OSError as error:
            raise BadInput(f"{option} is {path}, but nothing can be written there: {error.strerror}.") from None
        taken[real] = option

"""Telling the user's own exceptions as bad input."""

import traceback
from pathlib import Path

from compare.errors import BadInput

_PACKAGE = str(Path(__file__).parent)


def is_ours(filename: str) -> bool:
    return filename.startswith(_PACKAGE)


def users_error(error: BaseException, doing: str) -> BadInput:
    """An exception from the user's code, told with the deepest line that is theirs."""
    if isinstance(error, SyntaxError):
        where = f"\n  {error.filename}:{error.lineno}   {(error.text or '').strip()}"
        return BadInput(f"{doing} raised {type(error).__name__}: {error.msg}{where}")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not is_ours(frame.filename) and not frame.filename.startswith("<frozen")
    ]
    theirs = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    where = f"\n  {theirs[-1].filename}:{theirs[-1].lineno}   {theirs[-1].line}" if theirs else ""
    return BadInput(f"{doing} raised {type(error).__name__}: {error}{where}")

"""What `train` and `predict` share: their reading options, and the files that they write."""

import csv
import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

from compare.data.matching import find_column, match_names
from compare.data.reading.formats import split_part
from compare.data.reading.source import Options
from compare.data.table import Table
from compare.verification.errors import BadInput


def reading_options(given: Mapping[str, Any]) -> Options:
    csv.field_size_limit(2**26)  # a cell may hold a whole document
    return Options(**{field.name: given[field.name] for field in fields(Options)})


def named_columns(table: Table, given: Iterable[str] | None, option: str) -> list[int]:
    """Each entry is one column, or several with commas between them."""
    names = [
        name for entry in given or () for name in ([entry] if match_names([entry], table.names) else entry.split(","))
    ]
    return [find_column(table, name, option) for name in names]


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Each must be a file that can be written, and none may replace an input or another output."""
    taken = {os.path.realpath(split_part(path)[0]): "an input" for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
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


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only when it is complete."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".gradtwin-{secrets.token_hex(4)}")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
        temporary.replace(target)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        temporary.unlink(missing_ok=True)

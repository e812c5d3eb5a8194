"""What a verification found, and how it reads."""

import html
import linecache
import math
import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from compare.verification.recording.tape import Place

Verdict = Literal["agree", "disagree", "inconclusive"]

_WIDTH = 100


class Finding(NamedTuple):
    kind: str
    message: str
    places: tuple[Place, ...]
    code: tuple[str, ...]  # the text of those lines when the finding was made

    @property
    def lines(self) -> list[int]:
        return [place.line for place in self.places]


def finding(kind: str, message: str, places: Iterable[Place | None] = ()) -> Finding:
    """A finding with the first three different lines among `places`."""
    unique = list(dict.fromkeys(Place(place.file, place.line) for place in places if place))[:3]
    return Finding(kind, message, tuple(unique), tuple(linecache.getline(*place[:2]).strip() for place in unique))


class Entry(NamedTuple):
    at: tuple[int, ...]
    given: float
    expected: float


@dataclass(frozen=True)
class ParameterReport:
    name: str
    verdict: Verdict
    shape: tuple[int, ...]
    error: float | None  # the largest difference, relative to the largest true entry; None if there is none to take
    resolution: float | None  # the smallest such error that would have been caught in any entry
    worst: list[Entry]
    given: np.ndarray = field(repr=False, compare=False)
    expected: np.ndarray = field(repr=False, compare=False)  # NaN where the oracle gave none
    tolerance: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True, repr=False)
class Report:
    verdict: Verdict
    oracle: Literal["autodiff", "numerical"]
    precision: str  # of the user's arithmetic during the comparison
    cost: float
    parameters: list[ParameterReport]
    findings: list[Finding]

    def __bool__(self) -> bool:
        """True only on agreement, so that `assert verify(...)` means what it says."""
        return self.verdict == "agree"

    def to_dict(self) -> dict[str, Any]:
        """Plain data that is valid JSON: numbers that are not finite become None."""
        return {
            "verdict": self.verdict,
            "oracle": self.oracle,
            "precision": self.precision,
            "cost": _finite(self.cost),
            "parameters": [
                {
                    "name": p.name,
                    "verdict": p.verdict,
                    "shape": list(p.shape),
                    "error": _finite(p.error),
                    "resolution": _finite(p.resolution),
                    "worst": [
                        {"index": list(e.at), "given": _finite(e.given), "expected": _finite(e.expected)}
                        for e in p.worst
                    ],
                }
                for p in self.parameters
            ],
            "findings": [
                {"kind": f.kind, "message": f.message, "lines": f.lines, "files": [place.file for place in f.places]}
                for f in self.findings
            ],
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib figure of where in each parameter the error lies, saved to `path` if one is given."""
        from compare.verification.plot import error_map

        figure = error_map(self)
        if path is not None:
            figure.savefig(path, dpi=130)
        return figure

    def __str__(self) -> str:
        blocks = [[self._headline()], *map(_finding_lines, self.findings), _table(self.parameters)]
        return "\n\n".join("\n".join(block) for block in blocks)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour = {"agree": "#1a7f37", "disagree": "#cf222e", "inconclusive": "#9a6700"}[self.verdict]
        rest = html.escape(str(self).removeprefix(self.verdict))
        return f'<pre style="white-space: pre-wrap"><b style="color: {colour}">{self.verdict}</b>{rest}</pre>'

    def _headline(self) -> str:
        same = [p.name for p in self.parameters if p.verdict == self.verdict]
        right = [p.name for p in self.parameters if p.verdict == "agree" != self.verdict]
        aside = f"   ({_listed(right)} agree{'s' * (len(right) == 1)})" if right else ""
        return f"{self.verdict}   {_listed(same)}{aside}   oracle: {self.oracle}, {self.precision}"


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=["agree", "inconclusive", "disagree"].index)


def label(name: str) -> str:
    """A parameter's name for reading: a bare list index becomes `params[0]`."""
    first, dot, rest = name.partition(".")
    return f"params[{first}]{dot}{rest}" if first.isdecimal() else name


def _listed(names: list[str]) -> str:
    shown = ", ".join(map(label, names[:6]))
    return shown if len(names) <= 6 else f"{shown} and {len(names) - 6} more"


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def _finding_lines(found: Finding) -> list[str]:
    quoted = [f"{os.path.basename(p.file)}:{p.line}   {code}" for p, code in zip(found.places, found.code, strict=True)]
    indent = "  " if quoted else ""
    message = textwrap.wrap(
        found.message, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    return [*quoted[:1], *message, *(f"  see {line}" for line in quoted[1:])]


def _table(parameters: list[ParameterReport], most: int = 20) -> list[str]:
    shown = sorted(parameters, key=lambda p: p.verdict == "agree")[:most] if len(parameters) > most else parameters
    rows = [["parameter", "shape", "verdict", "error", "detectable", "worst entry: yours, true"]]
    for p in shown:
        sizes = ["-" if _finite(number) is None else f"{number:.1e}" for number in (p.error, p.resolution)]
        worst = _entry(p.worst[0]) if p.worst and p.verdict != "agree" else ""
        rows.append([label(p.name), "x".join(map(str, p.shape)) or "scalar", p.verdict, *sizes, worst])
    columns = 6 if any(row[5] for row in rows[1:]) else 5
    widths = [max(len(row[i]) for row in rows) for i in range(columns)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip() for row in rows]
    return lines + ([f"... and {len(parameters) - most} more"] if len(parameters) > most else [])


def _entry(entry: Entry) -> str:
    """With enough digits for the two numbers to differ."""
    digits = next((n for n in range(4, 17) if f"{entry.given:.{n - 1}g}" != f"{entry.expected:.{n - 1}g}"), 4)
    index = f"[{', '.join(map(str, entry.at))}] " if entry.at else ""
    return f"{index}{entry.given:.{digits}g}, {entry.expected:.{digits}g}"

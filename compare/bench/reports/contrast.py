"""Two runs side by side, such as a laptop's and a GPU's."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from compare.bench.analysis import fastest
from compare.bench.launching import THREAD_VARIABLES
from compare.bench.ratios import Ratio, unpaired_ratio
from compare.bench.reports.document import ratio_as_data
from compare.bench.reports.wording import INTERVAL, Section, absences, speed_cells
from compare.bench.results import Outcome, Run, Timing
from compare.text import time_text

BEST = "fastest of ours"


class Change(NamedTuple):
    label: str
    first: Timing
    second: Timing

    @property
    def ratio(self) -> Ratio:
        """How many times faster the second run is."""
        return unpaired_ratio(self.second.samples, self.first.samples)


def _key(case: Outcome) -> str:
    return case.heading.full_title


def differences(first: Run, second: Run) -> list[str]:
    """The versions and settings that are not the same, and may explain a change."""
    a, b = (run.machine.versions | run.machine.environment for run in (first, second))
    names = [name for name in a | b if a.get(name) != b.get(name) and name not in THREAD_VARIABLES]
    return [f"{name}: {a.get(name, 'none')} in A, {b.get(name, 'none')} in B" for name in names]


def shared_cases(first: Run, second: Run) -> list[tuple[Outcome, Outcome]]:
    others = {_key(case): case for case in second.cases}
    return [(case, others[_key(case)]) for case in first.cases if _key(case) in others]


def changes(first: Outcome, second: Outcome) -> Iterator[Change]:
    """Each contender against itself: on the same device, or else on the one that the other run has."""
    for a in first.timed:
        for b in (timing for timing in second.timed if timing.name == a.name):
            if a.device == b.device:
                yield Change(a.label, a, b)
            elif not _has(first, b) or not _has(second, a):
                yield Change(f"{a.name}, {a.device.upper()} to {b.device.upper()}", a, b)
    old, new = (fastest(timing for timing in case.timed if timing.role == "ours") for case in (first, second))
    if old and new:
        yield Change(BEST, old, new)


def _has(case: Outcome, timing: Timing) -> bool:
    return any(other.label == timing.label for other in case.timed)


def unmatched(run: Run, other: Run) -> list[str]:
    return [_key(case) for case in run.cases if _key(case) not in map(_key, other.cases)]


def sections(first: Run, second: Run) -> Iterator[Section]:
    for a, b in shared_cases(first, second):
        found = list(changes(a, b))
        rows = [
            [
                change.label,
                time_text(change.first.seconds),
                time_text(change.second.seconds),
                *speed_cells(change.ratio),
            ]
            for change in found
        ]
        lines = [f"in {name}, {line}" for name, case in [("A", a), ("B", b)] for line in absences(case)]
        lines += [f"the {BEST}: {c.first.label} in A; {c.second.label} in B" for c in found if c.label == BEST]
        for name, case, other in [("A", a, b), ("B", b, a)]:
            known = {timing.name for timing in other.timings}
            lines += [f"only in {name}: {t.label}, {time_text(t.seconds)}" for t in case.timed if t.name not in known]
        yield Section(_key(a), [["", "A", "B", "speed of B", INTERVAL, ""], *rows] if rows else [], lines)
    for name, run, other_run in [("A", first, second), ("B", second, first)]:
        if titles := unmatched(run, other_run):
            yield Section(f"Only in {name}", [], titles)


def to_document(first: Run, second: Run) -> dict[str, Any]:
    def as_data(change: Change) -> dict[str, Any]:
        times = {"a_seconds": change.first.seconds, "b_seconds": change.second.seconds}
        return {"label": change.label, **times, **ratio_as_data(change.ratio)}

    cases = [{"title": _key(a), "changes": list(map(as_data, changes(a, b)))} for a, b in shared_cases(first, second)]
    runs = {
        name: {"machine": asdict(run.machine), "command": run.command} for name, run in [("a", first), ("b", second)]
    }
    return runs | {"cases": cases, "only_in_a": unmatched(first, second), "only_in_b": unmatched(second, first)}

"""Scores the verifier on the labelled programs in tests/programs. `python -m tests.score` prints the table."""

import difflib
import json
import runpy
import warnings
from collections import Counter
from pathlib import Path

import compare

PROGRAMS = Path(__file__).parent / "programs"
SETS = ["course", "statistics", "physics", "mixed"]


def verified(path):
    with warnings.catch_warnings(action="ignore"):
        program = runpy.run_path(str(path))
        return compare.verify(program["cost_and_grad"], *program["example"]())


def changed_lines(wrong, repaired):
    edits = difflib.SequenceMatcher(
        None, wrong.read_text().splitlines(), repaired.read_text().splitlines()
    ).get_opcodes()
    return {line + 1 for kind, start, end, *_ in edits if kind != "equal" for line in range(start, max(end, start + 1))}


def score(name):
    """Counts, and the programs that got a false verdict or the wrong parameters."""
    folder, counts, faults = PROGRAMS / name, Counter(), []
    for file, label in json.loads((folder / "labels.json").read_text()).items():
        path, twin = folder / file, folder / "repaired" / file
        for program in [path] if label["correct"] else [path, twin]:
            report, is_right = verified(program), label["correct"] or program is twin
            counts.update(programs=1, autodiff=report.oracle == "autodiff", mistakes=not is_right)
            named = sorted(parameter.name for parameter in report.parameters if parameter.verdict == "disagree")
            if report.verdict == "inconclusive":
                counts["inconclusive"] += 1
            elif named != ([] if is_right else sorted(label["wrong_params"])):
                faults.append(f"{program.relative_to(PROGRAMS)}\n{report}")
            elif not is_right:
                lines = {*(label.get("faulty_lines") or changed_lines(path, twin)), label["forward_line"]}
                counts["located"] += bool(lines & set(report.findings[0].lines))
    return counts, faults


if __name__ == "__main__":
    for name in SETS:
        counts, faults = score(name)
        print(name, dict(counts), f"false: {len(faults)}", *faults, sep="  ")

"""Runs the searches for a cause, and ranks what they find."""

import numpy as np

from compare.verification.evidence import Evidence
from compare.verification.explain import source
from compare.verification.explain.adjoints import Steps, first_wrong_step
from compare.verification.explain.edits import repairing_edit
from compare.verification.explain.factors import wrong_factor
from compare.verification.explain.scene import Scene
from compare.verification.explain.symptoms import truncation_finding
from compare.verification.parameters import Leaf
from compare.verification.recording.tape import Call
from compare.verification.report import Finding, finding, label

# These kinds reproduce the residual by a change that a rounding error or a solver's tolerance would not fit.
PROVEN = {"scale", "sign", "extra-term", "transpose", "order", "conjugate", "wrong-variable", "truncation", "overwrite"}


def diagnose(evidence: Evidence, leaves: list[Leaf], wrong: set[int]) -> list[Finding]:
    """Findings for the wrong parameters, best first. There is always one."""
    tape = evidence.tape
    if not (tape and tape.gradient and tape.gradient.index >= 0 and evidence.wrong_entries().any()):
        truncated = [truncation_finding(tape)] if tape and tape.truncations else []
        return truncated or [_from_outside(evidence, leaves, wrong, None)]
    try:
        return _causes(evidence, leaves, wrong)
    except (ArithmeticError, ValueError, IndexError, TypeError):  # a change that the user's code cannot take
        return [_from_outside(evidence, leaves, wrong, None)]


def _causes(evidence: Evidence, leaves: list[Leaf], wrong: set[int]) -> list[Finding]:
    steps = Steps(Scene(evidence, leaves, wrong))
    tape = steps.scene.tape
    causes = wrong_factor(steps)
    if causes and causes[0].kind != "missing-path":
        return causes
    edit, step = repairing_edit(steps), first_wrong_step(steps)
    if edit or causes:
        best = edit or causes[0]
        # The forward line says what is mishandled, the step where the backward pass goes astray.
        near = step.places if step else ()
        lines = [*best.places[:1], *near[:2], *best.places[1:2], *near] if edit else [*near[:1], *best.places, *near]
        merged = finding(best.kind, best.message, [*lines, *best.places])
        if step and step.places[:1] == merged.places[:1]:
            return [
                finding(best.kind, f"{step.message}; {best.message}", [*lines[:1], *(near if edit else ()), *lines]),
                *causes[1:],
            ]
        return [merged, *causes[1:], *([step] if step else [])]
    truncated = [truncation_finding(tape)] if tape.truncations else []
    return [*truncated, step or _from_outside(evidence, leaves, wrong, steps)]


def _from_outside(evidence: Evidence, leaves: list[Leaf], wrong: set[int], steps: Steps | None) -> Finding:
    """What the two gradients alone say, and the lines that went into the wrong one."""
    suspects = [node for node in steps.suspects if type(node.op) is Call] if steps else []
    places = list({place[:2]: place for place in (source.statement_of(node.site) for node in suspects)}.values())
    places = places[:2] + places[-1:]
    leaf, mask = leaves[min(wrong)], evidence.wrong_entries()
    given, truth, slack = (
        array[leaf.entries] for array in (evidence.outcome.gradient, evidence.truth, evidence.tolerance)
    )
    known = np.isfinite(slack)
    if known.sum() > 2 and truth[known].any() and mask[leaf.entries].any():
        factor = float(given[known] @ truth[known] / (truth[known] @ truth[known]))
        if factor and np.all(np.abs(given - factor * truth)[known] <= max(1, abs(factor)) * slack[known]):
            numbers = evidence.tape.numbers if evidence.tape else {}
            message = f"the whole gradient of {label(leaf.name)} {source.factor_in_words(factor, numbers)}"
            return finding(source.kind_of_factor(factor), message, places)
        is_far = not np.allclose(given, truth, rtol=1e-3, atol=0)
        if known.all() and is_far and np.allclose(np.sort(given), np.sort(truth), rtol=1e-7, atol=slack.max()):
            return finding(
                "order", f"the gradient of {label(leaf.name)} has the right entries in the wrong order", places
            )
    where = source.region(mask[leaf.entries].reshape(leaf.shape)) if known.all() else "at least some entries"
    return finding("unknown", f"the gradient is wrong in {where} of {label(leaf.name)}; the cause is unknown", places)

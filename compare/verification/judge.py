"""The course of one verification, from the first call to the report."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from compare.verification import points
from compare.verification.assessment import Assessment, assess, relative
from compare.verification.evidence import Evidence, blank_evidence
from compare.verification.explain.symptoms import misfit_finding, non_finite_finding
from compare.verification.parameters import Leaf
from compare.verification.recording.tape import FLOAT64_EPS, Tape, TapeFull
from compare.verification.report import Entry, Finding, ParameterReport, Report, Verdict, finding, label, worst_verdict
from compare.verification.subject import Outcome, Subject

_SHARP = 1e-7  # with a resolution this good, no other point is needed
_ENOUGH = 1e-3  # with a worse one, there is no verdict; in float32 these are 1e-3 and 3e-2


def judge(subject: Subject) -> Report:
    leaves, x = subject.parameters.leaves, subject.parameters.point
    # Full-precision products keep TF32 on a GPU from causing a false disagreement.
    with subject.session() as first, jax.enable_x64(True), jax.default_matmul_precision("highest"):
        broken, findings = _broken(subject, first)
        given_eps = max(first.eps, *(float(np.finfo(leaf.dtype).eps) for leaf in leaves))
        leaves[:] = [points.with_structure_judged(leaf, first.gradient) for leaf in leaves]
        subject.widen()
        given_eps = max(given_eps, float(np.finfo(np.float32).eps)) if subject.has_narrow_inputs() else given_eps
        close = points.moved(leaves, x, 1e-4 * points.scales(leaves, x), 0)
        subject.find_hidden_precision(close)
        outcome = subject.call(x) or first
        subject.find_shared_parameters(close, outcome.cost)
        has_cost = bool(np.isfinite(outcome.cost))
        found = [assess(subject, x, outcome, given_eps) if has_cost else Assessment(blank_evidence(leaves, x, outcome))]
        if not found[0].wrong and not broken:
            found += _elsewhere(subject, found[0], given_eps)
        return _report(subject, first, found, broken, findings, has_cost)


def _broken(subject: Subject, first: Outcome) -> tuple[set[int], list[Finding]]:
    """The parameters whose gradient is missing, misshapen or not finite, in the run as the user gave it."""
    leaves, has_cost = subject.parameters.leaves, np.isfinite(first.cost)
    not_finite = {i for i, leaf in enumerate(leaves) if not np.isfinite(first.gradient[leaf.entries]).all()}
    if has_cost and not not_finite and not first.misfits:
        return set(), []
    tape: Tape | None = None
    with suppress(Exception, TapeFull):
        tape = (subject.trace if first.is_jax else subject.record)(subject.parameters.point)
    findings = [misfit_finding(tape, i, leaves[i], misfit) for i, misfit in first.misfits.items()]
    if not has_cost:
        message = f"the cost is {first.cost} at this point; verify at one where it is finite"
        return set(first.misfits), [*findings, non_finite_finding(tape.cost if tape else None, message)]
    if not_finite:
        names = ", ".join(label(leaves[i].name) for i in sorted(not_finite))
        message = f"the cost is finite, but the gradient of {names} is not"
        findings.append(non_finite_finding(tape.gradient if tape else None, message))
    return {*first.misfits, *not_finite}, findings


def _limits(evidence: Evidence) -> tuple[float, float]:
    return (_SHARP, _ENOUGH) if evidence.eps <= FLOAT64_EPS else (1e-3, 3e-2)


def _elsewhere(subject: Subject, here: Assessment, given_eps: float) -> list[Assessment]:
    """Where the given point could not have shown a mistake, the assessments at points that can."""
    leaves, found = subject.parameters.leaves, [here]
    for x, changes, reason in _other_points(subject, found):
        found[-1].evidence.forget_recording()
        with subject.with_arguments(changes):
            outcome = subject.call(x)
            if outcome is None or outcome.misfits or not np.isfinite([outcome.cost, *outcome.gradient]).all():
                continue
            found.append(assess(subject, x, outcome, given_eps))
        if found[-1].wrong:
            names = ", ".join(label(leaves[i].name) for i in sorted(found[-1].wrong))
            message = (
                f"the given point does not show the mistake in {names}, because {reason}; the figures are from there"
            )
            found[-1].findings.append(finding("hidden", message))
            break
        found[-1].findings = [finding("point", f"the given point could hide a mistake, because {reason} too")]
    if not found[-1].wrong:
        found[-1].evidence.forget_recording()
        _off_the_constraint(subject, here, given_eps)
    return found[1:]


def _off_the_constraint(subject: Subject, here: Assessment, given_eps: float) -> None:
    """Unit sums and lengths hide a missing normalisation; but the code may also be meant for them alone."""
    leaves, x = subject.parameters.leaves, subject.parameters.point
    free = points.nearby(leaves, x)
    outcome = None if np.array_equal(free, points.normalised(leaves, x, free)) else subject.call(free)
    if outcome and np.isfinite([outcome.cost, *outcome.gradient]).all():
        there = assess(subject, free, outcome, given_eps)
        if there.wrong:
            message = (
                "the gradient is right only while the parameters keep their unit sum or length. If they always do, "
                "project the gradient onto that constraint and normalise in the cost; if not, this is a mistake"
            )
            here.doubtful |= there.wrong
            here.findings += [finding("hidden", message), *there.findings]


def _other_points(subject: Subject, found: list[Assessment]) -> Iterator[tuple[np.ndarray, dict[int, Any], str]]:
    """Each with the arguments to change and the reason for it. `found` grows meanwhile."""
    leaves, x = subject.parameters.leaves, subject.parameters.point

    def is_blunt(limit: int) -> bool:
        return any(
            all(not relative(a.evidence, leaves, i)[1] <= _limits(a.evidence)[limit] for a in found)
            for i, leaf in enumerate(leaves)
            if leaf.size
        )

    def idle() -> str:
        """The parameters that have had no effect on the cost at any point so far."""
        zero = [leaf for leaf in leaves if leaf.size and not any(a.evidence.truth[leaf.entries].any() for a in found)]
        return (
            ", ".join(label(leaf.name) for leaf in zero[:3]) if np.isfinite(found[0].evidence.tolerance).all() else ""
        )

    special, zeros = points.degenerate(leaves, x), subject.zero_arguments()
    nearby = points.normalised(leaves, x, points.nearby(leaves, x))
    if special:
        names = ", ".join(label(leaf.name) for leaf in special[:3])
        yield nearby, {}, f"of the zeros, ones or equal entries in {names}. A nearby point was tried"
    if zeros:
        names = ", ".join(zeros.values())
        yield nearby if special else x, dict.fromkeys(zeros, 0.1), f"{names} is 0. The value 0.1 was tried"
    if not special and idle():
        yield nearby, {}, f"the gradient of {idle()} is zero there. A nearby point was tried"
    if idle():
        yield points.evened(leaves, nearby), {}, f"the gradient of {idle()} is zero there. A rescaled point was tried"
    if unused := found[0].evidence.unused:
        yield 0.1 * nearby, {}, f"a part of line {unused[0].line} has no effect there. Smaller parameters were tried"
    blunt = "rounding is large there beside the gradient"
    if not special and is_blunt(found[0].evidence.obstacle is not None):
        yield nearby, {}, f"{blunt}. A nearby point was tried"
    for shrink in (0.1, 0.01):  # out of saturation
        if is_blunt(found[0].evidence.obstacle is not None):
            yield shrink * nearby, {}, f"{blunt}. A point with {1 / shrink:.0f} times smaller parameters was tried"


def _report(
    subject: Subject, first: Outcome, found: list[Assessment], broken: set[int], findings: list[Finding], has_cost: bool
) -> Report:
    leaves = subject.parameters.leaves
    main = found[-1] if found[-1].wrong else found[0]
    parameters = []
    for i, leaf in enumerate(leaves):
        is_wrong = i in broken or i in main.wrong
        sharpest = min(found, key=lambda a: relative(a.evidence, leaves, i)[1])
        shown = main if is_wrong or i in main.doubtful else sharpest
        error, resolution = relative(shown.evidence, leaves, i)
        resolution = max(resolution, shown.allowed)
        is_clear = has_cost and i not in main.doubtful and resolution <= _limits(shown.evidence)[1]
        verdict: Verdict = "disagree" if is_wrong else "agree" if is_clear else "inconclusive"
        parameters.append(_parameter(leaf, verdict, shown.evidence, first if i in broken else None, error, resolution))
    overall = worst_verdict(parameter.verdict for parameter in parameters)
    findings = [*findings, *main.findings] if has_cost else [*main.findings, *findings]
    if overall == "inconclusive" and has_cost and not main.doubtful:
        findings.insert(0, _why_undecided(subject, main.evidence))
    if overall != "disagree":
        findings += [f for a in found[1:] for f in a.findings][:2] + _one_example(subject)
    obstacle = main.evidence.obstacle
    if obstacle:
        known = int(np.isfinite(main.evidence.tolerance).sum())
        how = f" along random directions and at {known:,} single entries" if main.evidence.checks else ""
        findings.append(
            finding("no-autodiff", f"judged by differences{how}, since {obstacle.message}", obstacle.site[:2])
        )
    precision = "float64" if main.evidence.eps <= FLOAT64_EPS else "float32" if main.evidence.eps < 1e-6 else "float16"
    return Report(overall, "numerical" if obstacle else "autodiff", precision, first.cost, parameters, findings)


def _why_undecided(subject: Subject, evidence: Evidence) -> Finding:
    if subject.last_error and subject.call(evidence.x) is None:
        message = f"the function has to be called many times, but then it raises {subject.last_error!r}"
    elif not evidence.repeatable:
        message = "the cost differs from call to call, so differences cannot judge it; pass in a seeded generator"
    elif not evidence.truth.any() and not evidence.outcome.gradient.any():
        message = "both gradients are zero at every point tried; verify where the cost depends on the parameters"
    else:
        message = (
            "rounding in the cost is too large beside the gradient at every point tried; "
            "compute it in float64, drop large constant terms, or verify at a better-conditioned point"
        )
    return finding("undecided", message)


def _one_example(subject: Subject) -> list[Finding]:
    message = "with a single example, a missing sum or 1/m cannot show; verify with two or more as well"
    return [finding("point", message)] if subject.has_one_example() else []


def _parameter(
    leaf: Leaf, verdict: Verdict, evidence: Evidence, broken: Outcome | None, error: float, resolution: float
) -> ParameterReport:
    given, tolerance = (broken or evidence.outcome).gradient[leaf.entries], evidence.tolerance[leaf.entries]
    expected = np.where(np.isfinite(tolerance), evidence.truth[leaf.entries], np.nan)
    if broken and np.isfinite(given).all():  # a misfit has no entries to show
        given = np.full(leaf.size, np.nan)
        gaps = np.zeros(0)
    else:
        gaps = np.where(np.isfinite(given), np.nan_to_num(np.abs(given - expected)), np.inf)
        gaps = np.where(gaps > tolerance, gaps, 0) if (gaps > tolerance).any() else gaps
    largest = np.argpartition(-gaps, 3)[:3] if len(gaps) > 3 else np.arange(len(gaps))
    worst = [
        Entry(tuple(map(int, np.unravel_index(j, leaf.shape))), float(given[j]), float(expected[j]))
        for j in sorted(largest, key=lambda j: -gaps[j])
        if gaps[j] > 0
    ]
    arrays = (array.reshape(leaf.shape) for array in (given, expected, tolerance))
    sizes = [None if broken or not np.isfinite(size) else size for size in (error, resolution)]
    return ParameterReport(leaf.name, verdict, leaf.shape, sizes[0], sizes[1], worst, *arrays)

"""Which parameters' gradients are wrong at one point, with kinks and harmless differences set aside."""

from dataclasses import dataclass, field

import numpy as np

from compare.verification import points
from compare.verification.autodiff_oracle import by_autodiff
from compare.verification.evidence import Evidence
from compare.verification.explain.diagnosis import PROVEN, diagnose
from compare.verification.kinks import miscounts_ties, outside_subgradients
from compare.verification.numerical_oracle import by_differences
from compare.verification.parameters import Leaf
from compare.verification.recording.tape import FLOAT64_EPS, Call, ancestors
from compare.verification.replay.convergence import unfinished_iteration
from compare.verification.replay.rounding import without_guards
from compare.verification.report import Finding, finding
from compare.verification.subject import Outcome, Subject

_BESIDE = 1e-5  # far enough to leave a kink, near enough to keep the branches that the given point takes


@dataclass
class Assessment:
    evidence: Evidence  # what the report shows
    wrong: set[int] = field(default_factory=set)
    doubtful: set[int] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    allowed: float = 0.0  # the relative difference that was put down to something harmless


def assess(subject: Subject, x: np.ndarray, outcome: Outcome, given_eps: float) -> Assessment:
    """A difference counts only if it is also there just beside the point, or is no valid subgradient at it."""
    leaves = subject.parameters.leaves
    here = by_autodiff(subject, x, outcome)
    maybe_kink = here.obstacle is not None and here.obstacle.local
    if here.obstacle and not maybe_kink:
        by_differences(subject, here)
    if not maybe_kink and not wrong_leaves(here, leaves):
        return Assessment(here)
    here.forget_recording()
    beside = _beside(subject, here)
    if maybe_kink and (beside is None or beside.obstacle):
        maybe_kink = False
        by_differences(subject, here)
    suspects = set(range(len(leaves))) - outcome.misfits.keys() if maybe_kink else wrong_leaves(here, leaves)
    if not suspects:
        return Assessment(here)
    if beside is not None and beside.obstacle:
        by_differences(subject, beside)
    wrong = suspects & wrong_leaves(beside or here, leaves)
    if wrong:
        return _weighed(Assessment(beside if maybe_kink and beside else here, wrong), beside or here, leaves, given_eps)
    assert beside is not None
    if not np.isfinite(beside.tolerance).any() and not beside.checks:  # nothing could be compared there either
        return Assessment(here)
    return _at_kink(subject, here, beside, suspects)


def wrong_leaves(evidence: Evidence, leaves: list[Leaf]) -> set[int]:
    entries = evidence.wrong_entries() & np.isfinite(evidence.outcome.gradient)
    wrong = {i for i, leaf in enumerate(leaves) if entries[leaf.entries].any()}
    wrong |= {check.leaf for check in evidence.checks if abs(check.given - check.truth) > check.tolerance}
    return wrong - evidence.outcome.misfits.keys()


def relative(evidence: Evidence, leaves: list[Leaf], i: int) -> tuple[float, float]:
    """A parameter's largest error and its largest tolerance, relative to the size of its true gradient."""
    known = np.isfinite(evidence.tolerance)
    part = np.flatnonzero(known[leaves[i].entries]) + leaves[i].entries.start
    size, tolerance = np.abs(evidence.truth[part]).max(initial=0), evidence.tolerance[part].max(initial=0)
    checks = [check for check in evidence.checks if check.leaf == i and np.isfinite(check.tolerance)]
    if not checks and len(part) < leaves[i].size:
        return np.nan, np.inf
    if size <= tolerance:  # zero, as far as can be told: measure it against the whole gradient
        size = np.abs(evidence.truth[known]).max(initial=0)
    pairs = [(np.abs(evidence.residual[part]).max(initial=0) / size, tolerance / size)] if len(part) else []
    weighted = np.abs(evidence.truth[part]) * evidence.steps[part]
    if len(part) and (weighted > evidence.tolerance[part] * evidence.steps[part]).any():  # entries in different units
        gaps = np.where(evidence.wrong_entries()[part], np.abs(evidence.residual[part]), 0) * evidence.steps[part]
        pairs.append((gaps.max() / weighted.max(), 0.0))
    for check in checks:
        size = abs(check.truth) if abs(check.truth) > check.tolerance else max(abs(c.truth) for c in evidence.checks)
        pairs.append((abs(check.given - check.truth) / np.float64(size), check.tolerance / np.float64(size)))
    errors, tolerances = np.array(pairs or [(0.0, 0.0)]).T
    return float(np.fmax.reduce(errors)), float(np.nan_to_num(tolerances, nan=np.inf, posinf=np.inf).max())


def _beside(subject: Subject, here: Evidence) -> Evidence | None:
    for seed in range(3):  # on the edge of its domain the function may fail on one side
        y = points.moved(subject.parameters.leaves, here.x, max(_BESIDE, 1e3 * here.eps) * here.steps, seed)
        outcome = subject.call(y)
        if outcome and np.isfinite(outcome.cost):
            return by_autodiff(subject, y, outcome)
    return None


def _at_kink(subject: Subject, here: Evidence, beside: Evidence, suspects: set[int]) -> Assessment:
    leaves, given = subject.parameters.leaves, here.outcome.gradient
    outside = np.zeros(len(given), bool)
    if here.repeatable:
        by_convention = np.isclose(given, here.truth, rtol=1e3 * here.eps, atol=0)
        outside = outside_subgradients(subject, here, by_convention) & np.isfinite(given)
    wrong = {i for i in suspects if outside[leaves[i].entries].any()}
    wrong |= {i for i in suspects if here.repeatable and miscounts_ties(subject, here, leaves[i])}
    if not wrong:
        message = (
            "at this very point the cost has a kink or autodiff breaks down; your gradient passes the tests for a "
        )
        return Assessment(beside, findings=[finding("kink", message + "subgradient there, and right just beside it")])
    message = (
        "the gradient is right just beside this point but not at it, where no mixture of the gradients around it "
        "gives this value. Look at how ties and exact zeros are handled: tied entries must share one gradient"
    )
    shown = here if wrong <= wrong_leaves(here, leaves) else beside
    beside.forget_recording()
    lines = diagnose(by_autodiff(subject, here.x, here.outcome), leaves, wrong)[0].places if shown is here else ()
    return Assessment(shown, wrong, findings=[finding("subgradient", message, lines)])


def _weighed(found: Assessment, evidence: Evidence, leaves: list[Leaf], given_eps: float) -> Assessment:
    """Diagnose a real difference. A small one with a harmless cause is not a mistake in the derivation."""
    error = max(np.nan_to_num(relative(evidence, leaves, i)[0], nan=np.inf) for i in found.wrong)
    guard = _guard(evidence, error)
    found.findings = [guard[0]] if guard else diagnose(evidence, leaves, found.wrong)
    # A factor within the inputs' precision of 1 is their rounding, not the derivation's.
    if (found.findings[0].kind in PROVEN and error > 1e-9) or (
        found.findings[0].kind == "constant" and error > max(1e-9, 30 * given_eps)
    ):
        return found
    reason, harmless, arguable = guard or _excuse(evidence, error, given_eps)
    if error <= harmless:
        return Assessment(found.evidence, findings=[reason], allowed=error)
    if error <= arguable:
        return Assessment(found.evidence, doubtful=found.wrong, findings=[reason, *found.findings[bool(guard) :]])
    return found


def _guard(evidence: Evidence, error: float) -> tuple[Finding, float, float] | None:
    """A finding, and up to which errors it is harmless and arguable, if tiny added constants are the only cause."""
    unguarded = without_guards(evidence.autodiff) if evidence.autodiff and not evidence.obstacle else None
    if unguarded is None:
        return None
    sums, residual = unguarded
    residual[~np.isfinite(evidence.outcome.gradient)] = 0
    if not np.all(np.abs(residual) <= evidence.tolerance):
        return None
    assert evidence.tape and evidence.tape.cost
    logs = [n for n in ancestors([evidence.tape.cost]) if type(n.op) is Call and n.op.name.endswith(".log")]
    message = (
        f"the two differ by {error:.1e}, and only through a tiny added constant that is not the same in the cost and "
        "the gradient. Use the same guard in both to make them agree exactly"
    )
    found = finding("guard", message, [place for node in sums[::-1] for place in node.site[:2]])
    # log(p + 1e-8) in the cost with p − y as the gradient is the textbook's way, and no mistake.
    return (found, 1e-6, 1e-4) if set(sums) <= {log.parents[0] for log in logs} else (found, 1e-9, 1e-8)


def _excuse(evidence: Evidence, error: float, given_eps: float) -> tuple[Finding, float, float]:
    """As `_guard`, for a difference that no slip in the derivation was shown to cause."""
    narrow = max(given_eps, evidence.eps) > FLOAT64_EPS
    harmless = 300 * max(given_eps, evidence.eps) if narrow else 1e-9
    iteration = unfinished_iteration(evidence.tape) if evidence.tape else None
    if iteration and error <= min(1e-3, 300 * iteration.last_step):
        message = (
            f"the two differ by {error:.1e}, about as much as this iteration is from its limit when it stops. "
            "Let it run further to see smaller errors"
        )
        harmless = max(3 * harmless, 1e-6) if iteration.has_tolerance else harmless
        return finding("solver", message, iteration.site[:1]), harmless, 1e-3
    message = f"the two differ by {error:.1e}, too little to tell from "
    if narrow:
        return finding("precision", message + "float32 rounding in the inputs; verify in float64"), harmless, harmless
    message += "rounding in the inputs or the tolerance of compiled code; verify at a point where small terms matter"
    return finding("precision", message), harmless, harmless if evidence.tape else 1e-8

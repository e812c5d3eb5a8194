"""The true gradient by autodiff of a recording, refereed by differences."""

import linecache

import numpy as np

from compare.verification import points
from compare.verification.differences import noise_level, slope
from compare.verification.errors import is_ours
from compare.verification.evidence import (
    FLOOR,
    Evidence,
    Obstacle,
    blank_evidence,
    only,
    pooled,
    quantum,
    sensitivity,
    shared_level,
)
from compare.verification.recording.tape import Call, Node, Place, Site, Tape, TapeFull
from compare.verification.replay.pullback import NoDerivative
from compare.verification.replay.rounding import rounding_error
from compare.verification.replay.sweep import Autodiff
from compare.verification.subject import Outcome, Subject


def by_autodiff(subject: Subject, x: np.ndarray, outcome: Outcome) -> Evidence:
    """Record and differentiate. The result has an obstacle if that failed, or if differences refute it."""
    evidence = blank_evidence(subject.parameters.leaves, x, outcome)
    evidence.obstacle = _record(subject, evidence) or _differentiate(evidence)
    if evidence.obstacle is None:
        _set_tolerance(subject, evidence)
        evidence.obstacle = _referee(subject, evidence)
    if evidence.obstacle:
        evidence.tolerance = np.full(len(x), np.inf)
    return evidence


def _record(subject: Subject, evidence: Evidence) -> Obstacle | None:
    plain = evidence.outcome
    again = subject.cost(evidence.x)
    evidence.repeatable = abs(again - plain.cost) <= 1e3 * plain.eps * abs(plain.cost)  # threads may reorder sums
    if not evidence.repeatable and subject.has_separate_gradient:
        return Obstacle("the cost and the gradient make draws of their own")
    try:
        tape = tape_of(subject, evidence.x, plain.is_jax)
    except TapeFull as limit:
        return Obstacle(str(limit))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:120]
        return Obstacle(f"this call cannot be recorded ({type(error).__name__}: {reason})", _site_of(error))
    assert tape.cost and tape.gradient
    cost, gradient = float(np.real(np.ravel(tape.cost.value)[0])), np.asarray(tape.gradient.value, np.float64)
    evidence.eps = max(evidence.eps, tape.eps)
    if not evidence.repeatable:  # fresh draws on each call: only the recorded run's gradient belongs to its cost
        evidence.outcome = plain._replace(cost=cost, gradient=gradient)
    elif not np.isclose(cost, plain.cost, rtol=max(1e-6, 1e3 * evidence.eps), atol=0, equal_nan=True):
        return Obstacle("it gives another cost while it is being recorded")
    if tape.is_traced and np.allclose(gradient, plain.gradient, rtol=0, atol=1e-5 * np.abs(gradient).max()):
        evidence.outcome = plain._replace(gradient=gradient)
    evidence.tape = tape
    return None


def tape_of(subject: Subject, x: np.ndarray, is_jax: bool) -> Tape:
    if is_jax:
        return subject.trace(x)
    try:
        return subject.record(x)
    except Exception as error:
        # JAX inside, NumPy at the edges: a stand-in then reaches JAX, which refuses it.
        if any(word in str(error).lower() for word in ("jax", "abstract array")):
            return subject.trace(x)
        raise


def _site_of(error: BaseException) -> Site:
    places, link = [], error.__traceback__
    while link:
        places.append(Place(link.tb_frame.f_code.co_filename, link.tb_lineno))
        link = link.tb_next
    places = [place for place in reversed(places) if not is_ours(place.file) and linecache.getline(*place[:2])]
    return (*[place for place in places if "site-packages" not in place.file][:1], *places[:1])


def _leak(tape: Tape) -> Obstacle | None:
    """The first value that left the recording while the cost was still being computed."""
    assert tape.cost
    early = [escape for escape in tape.escapes if escape.position <= tape.cost.index or not tape.cost.active]
    return Obstacle(f"a value leaves the recording through {early[0].through}", early[0].site) if early else None


def _lacking(node: Node) -> Obstacle:
    assert isinstance(node.op, Call)
    return Obstacle(f"JAX has no derivative for this call of {node.op.name}", node.site)


def _differentiate(evidence: Evidence) -> Obstacle | None:
    tape = evidence.tape
    assert tape and tape.cost
    if not tape.cost.active:
        evidence.truth = np.zeros(len(evidence.x))
        return _leak(tape)
    try:
        autodiff = evidence.autodiff = Autodiff(tape)
    except NoDerivative as error:
        return _lacking(error.node)
    evidence.truth, evidence.unused = autodiff.truth, autodiff.unused
    if autodiff.approximated:
        return _lacking(autodiff.approximated[-1])
    if not np.isfinite(evidence.truth).all():
        return Obstacle("autodiff of the cost as written is not finite here", local=True)
    return None


def _set_tolerance(subject: Subject, evidence: Evidence) -> None:
    leaves, size = subject.parameters.leaves, np.abs(evidence.truth)
    evidence.tolerance = max(FLOOR, 4 * evidence.eps) * size
    for leaf in leaves:
        evidence.tolerance[leaf.entries] += 200 * evidence.eps * shared_level(evidence, leaf, size, 1.0)
    if not evidence.wrong_entries().any():  # equal to the last digits: no need to ask how much rounding there is
        return
    tape = evidence.tape
    assert tape and tape.gradient
    rounding = rounding_error(evidence.autodiff) if evidence.autodiff else np.zeros(len(size))
    if tape.escapes:  # part of the backward pass is not on the tape
        rounding = np.maximum(rounding, sensitivity(subject, evidence))
    # The recorded run and the plain one may round differently, too.
    drift = np.nan_to_num(np.abs(evidence.outcome.gradient - tape.gradient.value))
    evidence.tolerance += pooled(evidence, leaves, rounding) + np.minimum(2 * drift, 1e4 * evidence.eps * size.max())


def _referee(subject: Subject, evidence: Evidence) -> Obstacle | None:
    """Hold autodiff against differences: a value may have leaked, or only the derivative may overflow."""
    assert evidence.tape
    leak, leaves, x = _leak(evidence.tape), subject.parameters.leaves, evidence.x
    if not evidence.repeatable:
        return leak
    everywhere = points.direction(leaves, x, evidence.steps, np.random.default_rng(2))
    directions = [everywhere]
    if leak and len(leaves) <= 12:
        directions = [only(leaf, everywhere) for leaf in leaves if leaf.size]
    wrong = evidence.wrong_entries() & np.isfinite(evidence.residual)
    if wrong.any():  # where the two sides differ most
        directions.append(np.where(wrong, np.sign(evidence.residual) * evidence.steps, 0))
    noise = noise_level(subject.cost, x, everywhere, evidence.outcome.cost, evidence.eps)
    for i, direction in enumerate(directions):
        claimed, slack = evidence.truth @ direction, np.abs(direction) @ np.where(direction, evidence.tolerance, 0)
        slack += 1e-5 * np.abs(direction) @ np.abs(evidence.truth) if evidence.tape.is_traced else 0
        dispute = abs(np.where(wrong, evidence.residual, 0) @ direction) if wrong.any() and i else np.inf
        goal = min(1e-8 if leak else 1e-4, dispute / (10 * abs(claimed) or 1))
        found = slope(subject.cost, x, direction, noise + quantum(evidence, direction), claimed, goal)
        if abs(found.value - claimed) > 10 * found.error + slack:
            return (leak or Obstacle("they do not confirm autodiff of the recording"))._replace(local=True)
        if leak and wrong.any() and direction is directions[-1] and not found.error < dispute / 10:
            return leak  # too small to tell whether the leak is its cause
    return None

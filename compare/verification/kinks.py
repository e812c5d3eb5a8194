"""Whether a gradient at a kink is a valid subgradient."""

import numpy as np

from compare.verification import points
from compare.verification.evidence import Evidence, only
from compare.verification.parameters import Leaf
from compare.verification.replay.rounding import disturbed
from compare.verification.subject import Subject

_SECONDS = 3.0


def outside_subgradients(subject: Subject, here: Evidence, as_autodiff: np.ndarray) -> np.ndarray:
    """The entries of the user's gradient that no mixture of the gradients just around the point accounts for.

    Those gradients come from the user's own function, which has been found right away from the kink. Entries that are
    `as_autodiff` has them follow an accepted convention, and fail only where the cost has no kink after all.
    """
    x, given, eps = here.x, here.outcome.gradient, here.eps
    leaves, rng = subject.parameters.leaves, np.random.default_rng(0)
    pairs = int(np.clip(min(_SECONDS / subject.seconds / 2, 2e7 / len(x)), 4, 100))
    steps = (max(1e-10, 100 * eps) * points.direction(leaves, x, here.steps, rng) for _ in range(pairs))
    outcomes = (subject.call(x + sign * step) for step in steps for sign in (1, -1))
    around = np.array([outcome.gradient for outcome in outcomes if outcome and np.isfinite(outcome.gradient).all()])
    if len(around) < 4:
        return np.zeros(len(x), bool)
    low, high = around.min(axis=0), around.max(axis=0)
    slack = np.full(len(x), 1e3 * eps * np.abs(around).max())
    for leaf in leaves:
        slack[leaf.entries] += max(1e-5, 1e4 * eps) * np.abs(around[:, leaf.entries]).max(initial=0)
    # An extreme that came up repeatedly is the true one. Where many kinks add up, the samples stay well inside.
    reached = np.minimum((around <= low + slack).sum(axis=0), (around >= high - slack).sum(axis=0)) >= 0.2 * len(around)
    margin = slack + np.where(reached, 0, 5 * (high - low))
    outside = (given < low - margin) | (given > high + margin)
    outside &= ~as_autodiff | (high - low <= slack)
    if outside.any():
        return _confirmed(subject, here, outside, low - margin, high + margin)
    if as_autodiff.all():
        return outside
    # Entry by entry is not enough: a tied maximum may share its gradient out, but not hand each entry all of it.
    centre = around.mean(axis=0)
    if _beyond_a_ball(subject, here, around, np.where(high - low > slack, given - centre, 0)):
        return (high - low > slack) & (np.abs(given - centre) > slack)
    _, strengths, axes = np.linalg.svd((around - centre) / slack, full_matrices=False)
    axes = axes[strengths > 1]
    if len(axes) > 0.6 * pairs:  # more kinks than the samples can span
        return outside
    offset = (given - centre) / slack
    return np.abs(offset - offset @ axes.T @ axes) > 100


def _beyond_a_ball(subject: Subject, here: Evidence, around: np.ndarray, offset: np.ndarray) -> bool:
    """At the tip of a norm the subgradients form a ball, and a step in any direction finds its edge in that one."""
    length, centre = np.linalg.norm(offset), around.mean(axis=0)
    if not 0 < length < np.inf:
        return False
    way = offset / length
    outcome = subject.call(here.x + max(1e-9, 1e3 * here.eps) * np.abs(here.steps * way).max() * way)
    if outcome is None:
        return False
    edge = outcome.gradient - centre
    radius = edge @ way
    is_ball = np.linalg.norm(edge - radius * way) < 1e-3 * radius and ((around - centre) @ way).max() < 1.001 * radius
    return bool(is_ball and length > 1.01 * radius)


def _confirmed(subject: Subject, here: Evidence, outside: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Among many ties an entry may never win in the samples, so each is moved on its own before it is blamed."""
    given, confirmed = here.outcome.gradient, np.zeros(len(outside), bool)
    for leaf in subject.parameters.leaves:
        for j in leaf.entries.start + np.flatnonzero(outside[leaf.entries])[:10]:
            step = np.zeros(len(outside))
            step[j] = max(1e-10, 100 * here.eps) * here.steps[j]
            seen = [outcome.gradient[j] for sign in (1, -1) if (outcome := subject.call(here.x + sign * step))]
            slack = 1e-5 * abs(given[j])
            confirmed[j] = not min(low[j], *seen) - slack <= given[j] <= max(high[j], *seen) + slack if seen else False
    return confirmed


def miscounts_ties(subject: Subject, here: Evidence, leaf: Leaf) -> bool:
    """Along a direction that moves equal entries equally, ties stay ties and the slope is not a matter of choice."""
    relative = disturbed(here.x, 0.5, (0,))
    with_zeros = np.where(here.x == 0, here.steps, relative)
    return any(_misses_slope(subject, here, only(leaf, direction)) for direction in (relative, with_zeros))


def _misses_slope(subject: Subject, here: Evidence, direction: np.ndarray) -> bool:
    given, cost = np.nan_to_num(here.outcome.gradient), here.outcome.cost
    step = max(1e-6, 1e4 * here.eps)
    up, down = ((subject.cost(here.x + sign * step * direction) - cost) / (sign * step) for sign in (1, -1))
    gap = abs((up + down) / 2 - given @ direction)
    noise = abs(up - down) + 1e3 * here.eps * abs(cost) / step + 1e-4 * np.abs(given) @ np.abs(direction)
    return bool(gap > 10 * noise)

"""The true gradient by differences, for code that cannot be recorded."""

import time

import numpy as np

from compare.verification import points
from compare.verification.differences import noise_level, slope
from compare.verification.evidence import FLOOR, Check, Evidence, only, pooled, quantum, sensitivity
from compare.verification.parameters import Leaf
from compare.verification.subject import Subject

NUMERICAL_SECONDS = 4.0  # spent on single entries, beyond the random directions that cover all of them


def by_differences(subject: Subject, evidence: Evidence) -> None:
    """Fill in the truth numerically: a random direction per parameter, then single entries while time lasts."""
    if not evidence.repeatable:
        return
    leaves, x, given = (
        subject.parameters.leaves,
        evidence.x,
        np.nan_to_num(evidence.outcome.gradient, posinf=0, neginf=0),
    )
    rng = np.random.default_rng(3)
    everywhere, steps = points.direction(leaves, x, evidence.steps, rng), evidence.steps
    noise = noise_level(subject.cost, x, everywhere, evidence.outcome.cost, evidence.eps)
    rounding = pooled(evidence, leaves, sensitivity(subject, evidence)) + max(FLOOR, 100 * evidence.eps) * np.abs(given)
    goal = 1e-9 if subject.seconds < 0.02 else 1e-7
    hint, evidence.truth = np.nan_to_num(evidence.truth), np.zeros(len(x))
    queue = _entries_in_turn(leaves, np.abs(given - hint) if hint.any() else rng.random(len(x)))
    deadline = time.perf_counter() + NUMERICAL_SECONDS
    for j in queue if len(x) * subject.seconds < 100 or subject.seconds < 0.05 else []:
        if time.perf_counter() > deadline:
            break
        direction = np.zeros(len(x))
        direction[j] = steps[j]
        reach = max(1.0, np.abs(x).max() / steps[j], 1 / steps[j])
        found = slope(
            subject.cost, x, direction, noise + quantum(evidence, direction), given[j] * steps[j], goal, reach
        )
        if np.isfinite(found.value):
            evidence.truth[j], evidence.tolerance[j] = found.value / steps[j], 3 * found.error / steps[j] + rounding[j]
    # In the second direction small entries move as far as typical ones, or a mistake in them would not show.
    floors = np.concatenate([np.full(leaf.size, np.median(steps[leaf.entries]) if leaf.size else 0) for leaf in leaves])
    level = points.direction(leaves, x, np.maximum(steps, floors), rng)
    for i, leaf in enumerate(leaves):
        if np.isfinite(evidence.tolerance[leaf.entries]).all():
            continue
        is_uneven = (steps[leaf.entries] < 0.01 * floors[leaf.entries]).any()
        for direction in [only(leaf, whole) for whole in (everywhere, level)[: 1 + is_uneven]]:
            found = slope(subject.cost, x, direction, noise + quantum(evidence, direction), given @ direction, goal)
            slack = float(np.linalg.norm(rounding * direction))
            evidence.checks.append(Check(i, given @ direction, found.value, 3 * found.error + slack))


def _entries_in_turn(leaves: list[Leaf], priority: np.ndarray) -> np.ndarray:
    """All entries, taking from each parameter in turn, those of high priority first."""
    rank = np.empty(len(priority))
    for leaf in leaves:
        rank[leaf.entries][np.argsort(-priority[leaf.entries])] = np.arange(leaf.size)
    return np.argsort(rank, kind="stable")

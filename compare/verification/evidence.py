"""The user's gradient beside the true one, at one point."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from compare.verification import points
from compare.verification.parameters import Leaf
from compare.verification.recording.tape import Site, Tape
from compare.verification.replay.rounding import disturbed
from compare.verification.replay.sweep import Autodiff
from compare.verification.subject import Outcome, Subject

FLOOR = 1e-11  # relative differences below this are never held against a gradient


class Obstacle(NamedTuple):
    """Why autodiff could not be the oracle."""

    message: str
    site: Site = ()
    local: bool = False  # it may be this very point that is to blame, as at a kink


class Check(NamedTuple):
    """The two derivatives along a random direction within one parameter."""

    leaf: int
    given: float
    truth: float
    tolerance: float


@dataclass
class Evidence:
    x: np.ndarray
    outcome: Outcome
    eps: float
    steps: np.ndarray  # a natural step for each entry
    truth: np.ndarray
    tolerance: np.ndarray  # per entry; infinite where the truth is not known
    checks: list[Check] = field(default_factory=list)
    tape: Tape | None = None
    autodiff: Autodiff | None = None
    obstacle: Obstacle | None = None
    repeatable: bool = True
    unused: Site = ()  # a step of the cost whose result is thrown away here, as in a hinge with all margins met

    @property
    def residual(self) -> np.ndarray:
        return self.outcome.gradient - self.truth

    def forget_recording(self) -> None:
        """Only one tape is kept at a time; each is several times the function's own memory."""
        self.tape = self.autodiff = None

    def wrong_entries(self) -> np.ndarray:
        return ~(np.abs(self.residual) <= self.tolerance) & np.isfinite(self.tolerance)


def blank_evidence(leaves: list[Leaf], x: np.ndarray, outcome: Outcome) -> Evidence:
    steps = points.local_scales(leaves, x, outcome.cost, outcome.gradient)
    return Evidence(x, outcome, outcome.eps, steps, np.zeros(len(x)), np.full(len(x), np.inf))


def shared_level(evidence: Evidence, leaf: Leaf, sizes: np.ndarray, quantile: float) -> np.ndarray:
    """A quantile of `sizes` over a parameter, for each of its entries. Ohms and farads may share one array."""
    part, steps = sizes[leaf.entries], evidence.steps[leaf.entries]
    if not leaf.size:
        return part
    level = np.max if quantile == 1 else partial(np.quantile, q=quantile, method="lower")
    return np.minimum(level(part), level(part * steps) / steps)


def pooled(evidence: Evidence, leaves: list[Leaf], rounding: np.ndarray) -> np.ndarray:
    """A few trials can miss one entry's rounding by chance, but not that of its whole array."""
    return rounding + np.concatenate([shared_level(evidence, leaf, rounding, 0.25) for leaf in leaves])


def sensitivity(subject: Subject, evidence: Evidence) -> np.ndarray:
    """The rounding in the user's gradient, seen from outside: how it moves when the last bits of the point do."""
    worst = np.zeros(len(evidence.x))
    for trial in range(3 if evidence.repeatable else 0):
        outcome = subject.call(disturbed(evidence.x, 16 * evidence.eps, (trial,)))
        if outcome:
            worst = np.fmax(worst, np.abs(outcome.gradient - evidence.outcome.gradient))
    return 6 * worst


def quantum(evidence: Evidence, direction: np.ndarray) -> float:
    """How much the cost can move because a step along `direction` is rounded to a representable point."""
    slopes = np.fmax(np.abs(evidence.outcome.gradient), np.abs(evidence.truth))
    moves = np.nan_to_num(evidence.x * slopes, posinf=0, neginf=0)[direction != 0]
    return evidence.eps * float(np.linalg.norm(moves))


def only(leaf: Leaf, direction: np.ndarray) -> np.ndarray:
    part = np.zeros(len(direction))
    part[leaf.entries] = direction[leaf.entries]
    return part

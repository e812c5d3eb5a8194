"""The training loop that both sides share: settings, batch order, history and stopping."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from manual_bp.arrays import Array
from manual_bp.inputs import check_count

State = TypeVar("State")


class Fit(NamedTuple):
    thetas: list[Array]
    costs: list[float]  # one per epoch or iteration
    reason: str  # why it stopped


class Batches(NamedTuple):
    """The rows that one epoch visits."""

    full: Array  # (steps, batch size) row numbers
    rest: Array  # the rows of a last, shorter batch; may be empty


def batch_penalty(lam: Array, rows: int, m: int) -> Array:
    """The λ that gives a batch the penalty λ/2m of the whole training set, since `cost` divides by its own rows."""
    return lam * (rows / m)


def run_epochs(
    epoch: Callable[[State, Batches | None], tuple[State, Array]],
    state: State,
    m: int,
    epochs: int,
    batch_size: int | None,
    seed: int,
) -> tuple[State, list[float]]:
    """Call `epoch` with a fresh order of the rows each time, or with None when all rows make one batch."""
    check_count("epochs", epochs)
    if batch_size is not None:
        check_count("batch_size", batch_size)
    rng = np.random.default_rng(seed)
    costs = []
    for number in range(1, epochs + 1):
        batches = None if batch_size is None or batch_size >= m else _shuffled(rng, m, batch_size)
        state, cost = epoch(state, batches)
        costs.append(float(cost))
        if not math.isfinite(costs[-1]):
            raise _diverged(number)
    return state, costs


def finished(thetas: Sequence[Array], costs: list[float]) -> Fit:
    # Each cost is taken before its step, so the last step is not covered by the loop's check.
    if not all(np.isfinite(theta).all() for theta in thetas):
        raise _diverged(len(costs))
    return Fit(list(thetas), costs, f"finished {len(costs)} epochs")


def _shuffled(rng: np.random.Generator, m: int, batch_size: int) -> Batches:
    order = rng.permutation(m).astype(np.int32)
    whole = m - m % batch_size
    return Batches(order[:whole].reshape(-1, batch_size), order[whole:])


def _diverged(epoch: int) -> FloatingPointError:
    return FloatingPointError(f"Training diverged in epoch {epoch}. Lower learning_rate, or scale the features.")

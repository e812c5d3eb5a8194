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
            raise diverged(number)
    return state, costs


def finished(thetas: Sequence[Array], costs: list[float]) -> Fit:
    # Each cost is taken before its step, so the last step is not covered by the loop's check.
    if not all(np.isfinite(theta).all() for theta in thetas):
        raise diverged(len(costs))
    return Fit(list(thetas), costs, f"finished {len(costs)} epochs")


def _shuffled(rng: np.random.Generator, m: int, batch_size: int) -> Batches:
    order = rng.permutation(m).astype(np.int32)
    whole = m - m % batch_size
    return Batches(order[:whole].reshape(-1, batch_size), order[whole:])


def diverged(epoch: int) -> FloatingPointError:
    return FloatingPointError(f"Training diverged in epoch {epoch}. Lower the learning rate, or scale the features.")


def quasi_newton(
    cost_and_grad: Callable[[list[Array]], tuple[Array, list[Array]]],
    thetas: Sequence[Array],
    method: str,
    options: dict[str, float],
    should_stop: Callable[[list[Array], float], bool] = lambda thetas, cost: False,
) -> Fit:
    """`scipy.optimize.minimize` on the weights as one float64 vector."""
    from scipy import optimize

    ends, costs = np.cumsum([theta.size for theta in thetas])[:-1], []

    def as_vector(matrices: Sequence[Array]) -> Array:
        return np.concatenate([np.ravel(matrix) for matrix in matrices], dtype=np.float64)

    def as_matrices(vector: Array) -> list[Array]:
        return [part.reshape(theta.shape) for part, theta in zip(np.split(vector, ends), thetas, strict=True)]

    def objective(vector: Array) -> tuple[float, Array]:
        J, grads = cost_and_grad(as_matrices(vector))
        return float(J), as_vector(grads)

    def note(intermediate_result: optimize.OptimizeResult) -> None:
        costs.append(float(intermediate_result.fun))
        if should_stop(as_matrices(intermediate_result.x), costs[-1]):
            raise StopIteration

    result = optimize.minimize(objective, as_vector(thetas), jac=True, method=method, callback=note, options=options)
    if not np.isfinite(result.fun):
        raise diverged(len(costs) + 1)
    found = [matrix.astype(thetas[0].dtype) for matrix in as_matrices(result.x)]
    return Fit(found, costs or [float(result.fun)], str(result.message))

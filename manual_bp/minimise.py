"""Minimising the cost with the hand-written gradient."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from manual_bp.arrays import Array
from manual_bp.backprop import backpropagate
from manual_bp.inputs import check_choice, check_count, check_finite, check_positive, checked_problem
from manual_bp.optimisers import OPTIMISERS, Rule, initial_memory, update
from manual_bp.training import Batches, Fit, batch_penalty, finished, quasi_newton, run_epochs


def train(
    thetas: Sequence[Array],
    X: Array,
    Y: Array,
    lam: float,
    *,
    optimiser: str = "adam",
    learning_rate: float = 0.01,
    epochs: int = 100,
    batch_size: int | None = 200,
    seed: int = 0,
    activation: str = "sigmoid",
    output: str = "one_vs_all",
) -> Fit:
    """Train from the initial weights `thetas`, which are left as they are.

    optimiser: "adam" or "sgd". batch_size: rows per step, or None for all. seed: fixes the order of the rows.
    Each entry of the result's `costs` is the mean of J over one epoch's batches.
    """
    thetas, X, Y, lam = checked_problem(thetas, X, Y, lam, activation, output)
    check_finite(thetas, X)
    check_choice("optimiser", optimiser, OPTIMISERS)
    check_positive("learning_rate", learning_rate)
    weights, X, Y, m = [np.array(theta, order="C") for theta in thetas], np.asarray(X), np.asarray(Y), len(X)
    rule = Rule(optimiser)
    memory, steps = initial_memory(weights, rule), count(1)

    def descend(x: Array, y: Array) -> float:
        J, grads = backpropagate(weights, x, y, batch_penalty(lam, len(x), m), activation, output)
        update(weights, grads, memory, rule, float(learning_rate), next(steps))
        return float(J) * len(x) / m

    def epoch(_: None, batches: Batches | None) -> tuple[None, float]:
        if batches is None:
            return None, descend(X, Y)
        return None, sum(descend(X[rows], Y[rows]) for rows in (*batches.full, batches.rest) if len(rows))

    with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported as an error instead
        _, costs = run_epochs(epoch, None, m, epochs, batch_size, seed)
    return finished(weights, costs)


def gradient_descent(
    thetas: Sequence[Array],
    X: Array,
    Y: Array,
    lam: float,
    *,
    learning_rate: float = 1.0,
    steps: int = 1000,
    activation: str = "sigmoid",
    output: str = "one_vs_all",
) -> Fit:
    """Θ ← Θ − learning_rate · D on all rows, `steps` times."""
    check_count("steps", steps)
    return train(
        thetas, X, Y, lam, optimiser="sgd", learning_rate=learning_rate, epochs=steps, batch_size=None,
        activation=activation, output=output,
    )  # fmt: skip


def minimize(
    thetas: Sequence[Array],
    X: Array,
    Y: Array,
    lam: float,
    *,
    method: str = "L-BFGS-B",
    max_iter: int = 400,
    activation: str = "sigmoid",
    output: str = "one_vs_all",
) -> Fit:
    """The counterpart of Octave's `fminunc`: `scipy.optimize.minimize` on the unrolled weights.

    method: "L-BFGS-B", "BFGS" or "CG". The search runs in float64, as line searches stall on float32 costs.
    """
    thetas, X, Y, lam = checked_problem(thetas, X, Y, lam, activation, output)
    check_finite(thetas, X)
    check_choice("method", method, ["L-BFGS-B", "BFGS", "CG"])
    check_count("max_iter", max_iter)
    X, Y = np.asarray(X, dtype=np.float64), np.asarray(Y, dtype=np.float64)
    return quasi_newton(
        lambda moved: backpropagate(moved, X, Y, lam, activation, output), thetas, method, {"maxiter": max_iter}
    )

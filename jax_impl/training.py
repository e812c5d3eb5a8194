"""Training with optax, a whole epoch per compiled call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jax_impl.devices import find_device, precision_of
from jax_impl.gradient import differentiate
from manual_bp.arrays import Array
from manual_bp.inputs import check_choice, check_finite, check_positive, checked_problem
from manual_bp.optimisers import OPTIMISERS
from manual_bp.training import Batches, Fit, batch_penalty, finished, run_epochs

State = tuple[list[Array], Any]  # the weights and the optimiser's state


def train(
    thetas: Sequence[Array],
    X: Array,
    Y: Array,
    lam: float,
    *,
    optimiser: Any = "adam",
    learning_rate: float = 0.01,
    epochs: int = 100,
    batch_size: int | None = 200,
    seed: int = 0,
    activation: str = "sigmoid",
    output: str = "one_vs_all",
    device: Any = None,
) -> Fit:
    """`manual_bp.train` with autodiff and optax: the same arguments give the same batches and the same steps.

    optimiser: also any optax optimiser that needs only gradients; it then brings its own learning rate.
    device: as for `cost_and_grad`. The trained weights come back as NumPy arrays.
    """
    thetas, X, Y, lam = checked_problem(thetas, X, Y, lam, activation, output)
    check_finite(thetas, X)
    if not hasattr(optimiser, "update"):
        check_choice("optimiser", optimiser, OPTIMISERS)
    check_positive("learning_rate", learning_rate)
    rate = float(learning_rate)
    with precision_of(X.dtype):
        # The state is donated to each epoch, so it must not share memory with the caller's weights.
        weights, X, Y = jax.device_put(([np.array(theta) for theta in thetas], X, Y), find_device(device))
        state = jax.device_put((weights, _rule(optimiser, rate).init(weights)), weights[0].sharding)

        def epoch(state: State, batches: Batches | None) -> tuple[State, Array]:
            return _epoch(state, X, Y, batches, lam, rate, optimiser, activation, output)

        (weights, _), costs = run_epochs(epoch, state, len(X), epochs, batch_size, seed)
        return finished([np.array(theta) for theta in weights], costs)


def _rule(optimiser: Any, rate: Array) -> Any:
    import optax

    return getattr(optax, optimiser)(rate) if isinstance(optimiser, str) else optimiser


@partial(jax.jit, static_argnames=("optimiser", "activation", "output"), donate_argnames="state")
def _epoch(
    state: State,
    X: Array,
    Y: Array,
    batches: Batches | None,
    lam: Array,
    rate: Array,
    optimiser: Any,
    activation: str,
    output: str,
) -> tuple[State, Array]:
    import optax

    rule, m = _rule(optimiser, rate), len(X)

    def descend(state: State, rows: Array) -> tuple[State, Array]:
        (weights, memory), x, y = state, X[rows], Y[rows]
        J, grads = differentiate(weights, x, y, batch_penalty(lam, len(x), m), activation, output)
        updates, memory = rule.update(grads, memory, weights)
        return (optax.apply_updates(weights, updates), memory), J * (len(x) / m)

    if batches is None:
        return descend(state, slice(None))
    state, shares = jax.lax.scan(descend, state, batches.full)
    if len(batches.rest) == 0:
        return state, shares.sum()
    state, share = descend(state, batches.rest)
    return state, shares.sum() + share

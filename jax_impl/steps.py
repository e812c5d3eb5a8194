"""Compiled training steps for the estimators: `jax.grad` of `model_cost`, and optax."""

from functools import partial
from typing import Any

import jax
import optax

from manual_bp.estimators.engine import Penalties, Steps, Table, batch_of
from manual_bp.model import Design, model_cost, model_outputs
from manual_bp.optimisers import Rule

# XLA keeps to 256-bit vectors by default; the optimiser's passes over the weights are a tenth faster with 512.
_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


def direction(rule: Rule) -> Any:
    """The optimiser without its learning rate, which changes from step to step without a new compilation."""
    if rule.name == "adam":
        return optax.scale_by_adam(rule.b1, rule.b2, rule.eps)
    if rule.name == "sgd":
        return optax.trace(rule.momentum, rule.nesterov)
    return optax.chain(rule.name, optax.scale(-1))


def _descend(
    state: Any, table: Table, steps: Steps, penalties: Penalties, gathered: bool, design: Design, rule: Rule
) -> Any:
    def one_step(state: Any, inputs: Any) -> Any:
        (weights, memory), (step, block) = state, inputs
        batch = batch_of(
            block if gathered else Table(*[part[step.rows] for part in table]), step, design, penalties.dropout
        )

        cost = partial(model_cost, batch=batch, lam=penalties.decay * len(batch.X), design=design)
        J, grads = jax.value_and_grad(cost)(weights)
        # Line searches, as in optax.lbfgs, need the cost itself; other optimisers ignore it.
        optimiser = optax.with_extra_args_support(direction(rule))
        moves, memory = optimiser.update(grads, memory, weights, value=J, grad=grads, value_fn=cost)
        # Waiting for J puts the update after the penalty's read of the weights; otherwise XLA copies them for it.
        rate = step.rate + 0 * J
        return (jax.tree.map(lambda weight, move: weight - rate * move, weights, moves), memory), J

    return jax.lax.scan(one_step, state, (steps, table if gathered else None))


def _descend_many(
    state: Any, table: Table, steps: Steps, penalties: Penalties, gathered: bool, design: Design, rule: Rule
) -> Any:
    """Many models on the same batches. The state, each step's rate and the decay have one entry per model."""
    axes = (0, None, Steps(None, None, 1, None, None), Penalties(0, None))
    return jax.vmap(partial(_descend, gathered=gathered, design=design, rule=rule), axes)(
        state, table, steps, penalties
    )


descend = jax.jit(_descend, static_argnums=(4, 5, 6), donate_argnums=0, compiler_options=_OPTIONS)
descend_many = jax.jit(_descend_many, static_argnums=(4, 5, 6), donate_argnums=0, compiler_options=_OPTIONS)
cost_and_grad = jax.jit(jax.value_and_grad(model_cost), static_argnums=3)
outputs = jax.jit(model_outputs, static_argnums=(2, 3))

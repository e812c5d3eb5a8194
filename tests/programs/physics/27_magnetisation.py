"""Langevin fit of a superparamagnetic magnetisation curve."""
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
SMALL = 0.25


@jax.custom_jvp
def langevin(x):
    safe = jnp.where(jnp.abs(x) < SMALL, 1.0, x)
    series = x / 3 - x ** 3 / 45 + 2 * x ** 5 / 945
    return jnp.where(jnp.abs(x) < SMALL, series, 1 / jnp.tanh(safe) - 1 / safe)


@langevin.defjvp
def langevin_jvp(primals, tangents):
    (x,), (dx,) = primals, tangents
    safe = jnp.where(jnp.abs(x) < SMALL, 1.0, x)
    series = 1 / 3 - x ** 2 / 15 + 2 * x ** 4 / 945
    slope = jnp.where(jnp.abs(x) < SMALL, series, 1 / safe ** 2 - 1 / jnp.sinh(safe) ** 2)
    return langevin(x), slope * dx


def cost_and_grad(params, field, measured):
    def sse(p):
        model = p["saturation"] * langevin(p["moment"] * field) + p["chi"] * field
        return jnp.sum((model - measured) ** 2)

    return jax.value_and_grad(sse)(params)


def example():
    rng = np.random.default_rng(213)
    field = np.linspace(-1, 1, 41)
    measured = 1.8 * np.tanh(2.0 * field) + rng.normal(0, 0.01, 41)
    return {"saturation": 1.7, "moment": 2.3, "chi": 0.02}, field, measured

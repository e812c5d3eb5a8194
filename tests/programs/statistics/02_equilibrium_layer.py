"""Deep equilibrium regression, differentiated through the fixed-point condition."""
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@jax.custom_vjp
def equilibrium(W, drive):
    def unsettled(state):
        k, z, old = state
        return (k < 200) & (jnp.abs(z - old).max() > 2e-7)

    def step(state):
        k, z, _ = state
        return k + 1, jnp.tanh(z @ W + drive), z

    return lax.while_loop(unsettled, step, (0, jnp.zeros_like(drive), jnp.ones_like(drive)))[1]


def _fwd(W, drive):
    z = equilibrium(W, drive)
    return z, (W, z)


def _bwd(saved, g):
    W, z = saved
    slope = 1 - z * z
    system = jnp.eye(len(W), dtype=W.dtype) - slope[:, :, None] * W
    u = jnp.linalg.solve(system, (slope * g)[..., None])[..., 0]
    return z.T @ u, u


equilibrium.defvjp(_fwd, _bwd)


@jax.jit
@jax.value_and_grad
def cost_and_grad(params, x, y):
    z = equilibrium(params["W"], x @ params["U"])
    return jnp.mean(jnp.square(z @ params["v"] - y))


def example():
    rng = np.random.default_rng(52)

    def draw(*shape):
        return rng.standard_normal(shape, dtype=np.float32)

    return {"W": 0.2 * draw(4, 4), "U": 0.6 * draw(3, 4), "v": draw(4)}, draw(10, 3), draw(10)

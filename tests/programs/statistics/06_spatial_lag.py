"""Least squares on the reduced form of a spatial autoregression."""
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import lu_factor, lu_solve


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def spill_over(W, rho, shock):
    return jnp.linalg.solve(jnp.eye(len(W), dtype=W.dtype) - rho * W, shock)


def spill_fwd(W, rho, shock):
    lu = lu_factor(jnp.eye(len(W), dtype=W.dtype) - rho * W)
    out = lu_solve(lu, shock)
    return out, (lu, out)


def spill_bwd(W, saved, g):
    lu, out = saved
    adj = lu_solve(lu, g)
    return adj @ (W @ out), adj


spill_over.defvjp(spill_fwd, spill_bwd)


def cost_and_grad(params, W, X, price):
    def sse(p):
        rho, beta = p
        return jnp.sum((spill_over(W, rho, X @ beta) - price) ** 2)

    return jax.value_and_grad(sse)(params)


def example():
    rng = np.random.default_rng(86)
    cells = np.array(list(np.ndindex(4, 5)))
    W = np.abs(cells[:, None] - cells).sum(-1) == 1
    W = W / W.sum(1, keepdims=True)
    f = np.float32
    return (f(0.4), f([0.8, -0.5, 0.3])), f(W), f(rng.normal(size=(20, 3))), f(rng.normal(size=20))

import jax
import jax.numpy as jnp
import numpy as np


@jax.custom_vjp
def rms_norm(x, g):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * g


def _fwd(x, g):
    r = jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)
    return x * r * g, (x * r, r, g)


def _bwd(res, dy):
    xh, r, g = res
    u = dy * g
    return r * (u - xh * jnp.mean(u * xh, -1, keepdims=True)), jnp.sum(dy * xh, 0)


rms_norm.defvjp(_fwd, _bwd)


def cost_and_grad(params, x, y):
    return jax.value_and_grad(lambda p: jnp.mean((rms_norm(x @ p["w"], p["g"]) - y) ** 2))(params)


def example():
    rng = np.random.default_rng(19)
    w, g, x, y = (jnp.asarray(rng.normal(size=s), jnp.float32) for s in [(3, 5), (5,), (6, 3), (6, 5)])
    return {"w": w, "g": g}, x.at[5].set(0), y

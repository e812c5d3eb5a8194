"""Fit a planet's orbit to radial velocities."""
import jax
import jax.numpy as jnp
import numpy as np


@jax.custom_vjp
def eccentric_anomaly(M, e):
    def unfinished(state):
        E, n = state
        return (jnp.max(jnp.abs(E - e * jnp.sin(E) - M)) > 1e-6) & (n < 20)

    def newton(state):
        E, n = state
        return E - (E - e * jnp.sin(E) - M) / (1 - e * jnp.cos(E)), n + 1

    return jax.lax.while_loop(unfinished, newton, (M + e * jnp.sin(M), 0))[0]


def _fwd(M, e):
    E = eccentric_anomaly(M, e)
    return E, (E, e)


def _bwd(saved, ct):
    E, e = saved
    ct = ct / (1 - e * jnp.cos(E))
    return ct, jnp.sum(ct * jnp.sin(E))


eccentric_anomaly.defvjp(_fwd, _bwd)


def misfit(p, t, rv):
    e = p["ecc"]
    E = eccentric_anomaly(2 * jnp.pi * t / p["period"], e)
    model = p["K"] * ((jnp.cos(E) - e) / (1 - e * jnp.cos(E)) + e)
    return jnp.mean((model - rv) ** 2)


cost_and_grad = jax.jit(jax.value_and_grad(misfit))


def example():
    rng = np.random.default_rng(111)
    p = {"K": jnp.float32(11.0), "ecc": jnp.float32(0.42), "period": jnp.float32(17.3)}
    return p, rng.uniform(0, 20, 24).astype("f4"), rng.normal(0, 8, 24).astype("f4")

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


@jax.custom_vjp
def anomaly(M, e):
    def residual(E):
        return E - e * jnp.sin(E) - M

    return jax.lax.while_loop(lambda E: jnp.abs(residual(E)).max() > 1e-13,
                              lambda E: E - residual(E) / (1 - e * jnp.cos(E)), M)


def anomaly_fwd(M, e):
    E = anomaly(M, e)
    return E, (E, e)


def anomaly_bwd(saved, g):
    E, e = saved
    dM = g / (1 - e * jnp.cos(E))
    return dM, jnp.vdot(dM, jnp.sin(E))


anomaly.defvjp(anomaly_fwd, anomaly_bwd)


@jax.jit
@jax.value_and_grad
def cost_and_grad(p, t, rv):
    e = 0.7 * jax.nn.sigmoid(p["ecc"])
    E = anomaly(2 * jnp.pi * t / p["period"], e)
    return jnp.sum((p["K"] * jnp.cos(E) / (1 - e * jnp.cos(E)) - rv) ** 2)


def example():
    rng = np.random.default_rng(51)
    t = np.sort(rng.uniform(0, 12, 14))
    p = {"ecc": jnp.array(-0.3), "period": jnp.array(4.2), "K": jnp.array(50.0)}
    return p, t, 55 * np.cos(1.48 * t) + rng.normal(0, 4, 14)

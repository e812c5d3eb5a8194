"""Binary classifier with a fused GELU derivative."""
import math

import jax
import numpy as np
from jax import numpy as jnp

C = math.sqrt(2 / math.pi)


@jax.custom_jvp
def gelu(x):
    return 0.5 * x * (1 + jnp.tanh(C * (x + 0.044715 * x ** 3)))


@gelu.defjvp
def gelu_jvp(primals, tangents):
    (x,), (dx,) = primals, tangents
    t = jnp.tanh(C * (x + 0.044715 * x ** 3))
    inner = C * (1 + 0.134145 * x ** 2)
    return gelu(x), 0.5 * (1 + t + x * (1 - t * t) * inner) * dx


def loss(params, X, sign):
    logit = gelu(jnp.dot(X, params["W"]) + params["b"]) @ params["out"]
    return jax.nn.softplus(-sign * logit).mean()


def cost_and_grad(params, X, sign):
    with jax.enable_x64(True):
        return jax.device_get(jax.value_and_grad(loss)(params, X, sign))


def example():
    rng = np.random.default_rng(74)
    params = {"W": 0.7 * rng.normal(size=(4, 5)), "b": 0.3 * rng.normal(size=5), "out": rng.normal(size=5)}
    return params, rng.normal(size=(20, 4)), rng.choice([-1.0, 1.0], 20)

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
C = (2 / np.pi) ** 0.5


@jax.custom_jvp
def gelu(x):
    return 0.5 * x * (1 + jnp.tanh(C * (x + 0.044715 * x ** 3)))


@gelu.defjvp
def gelu_jvp(primals, tangents):
    (x,), (dx,) = primals, tangents
    t = jnp.tanh(C * (x + 0.044715 * x ** 3))
    inner = C * (1 + 0.134145 * x ** 2)
    return gelu(x), (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * inner) * dx


def loss(params, x):
    return jnp.mean(jnp.square(gelu(x @ params[0]) @ params[1] - x))


cost_and_grad = jax.jit(jax.value_and_grad(loss))


def example():
    rng = np.random.default_rng(2)
    return [jnp.array(rng.normal(size=s)) for s in [(3, 6), (6, 3)]], jnp.array(rng.normal(size=(8, 3)))

"""Hidden units, each with its hand derivative.

Both halves overwrite their arguments when those are NumPy arrays. On a tracer the same augmented assignments
build a new value, so one definition serves NumPy, `jax.jit` and `jax.grad`.
"""

from collections.abc import Callable
from typing import NamedTuple

from manual_bp.arrays import HALF, ONE, ZERO, Array, overwriting


class Activation(NamedTuple):
    forward: Callable[[Array], Array]  # z -> a = g(z)
    backward: Callable[[Array, Array], Array]  # da, a -> dz = da ⊙ g′(z)


def sigmoid(z: Array) -> Array:
    # 1 / (1 + exp(-z)) = (1 + tanh(z / 2)) / 2, which cannot overflow and is faster.
    z *= HALF
    a = overwriting("tanh", z)
    a += ONE
    a *= HALF
    return a


def sigmoid_backward(da: Array, a: Array) -> Array:
    # g′ = a (1 − a)
    da *= a
    da *= overwriting("subtract", ONE, a)
    return da


def tanh(z: Array) -> Array:
    return overwriting("tanh", z)


def tanh_backward(da: Array, a: Array) -> Array:
    # g′ = 1 − a²
    a *= a
    da *= overwriting("subtract", ONE, a)
    return da


def relu(z: Array) -> Array:
    # Autodiff gives maximum(z, 0) a slope of 1/2 at zero; this form has the slope 0 of the rule below.
    z *= (z > ZERO).astype(z.dtype)
    return z


def relu_backward(da: Array, a: Array) -> Array:
    da *= (a > ZERO).astype(a.dtype)
    return da


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, sigmoid_backward),
    "tanh": Activation(tanh, tanh_backward),
    "relu": Activation(relu, relu_backward),
    "identity": Activation(lambda z: z, lambda da, a: da),
}

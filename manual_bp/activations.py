"""Hidden units, each with its hand derivative.

Both halves overwrite their first argument when it is a NumPy array. On a tracer the same augmented assignments
build a new value, so one definition serves NumPy, `jax.jit` and `jax.grad`.
"""

from collections.abc import Callable
from typing import NamedTuple

from manual_bp.arrays import Array, namespace


class Activation(NamedTuple):
    forward: Callable[[Array], Array]  # z -> a = g(z)
    backward: Callable[[Array, Array], Array]  # da, a -> dz = da ⊙ g′(z)


def sigmoid(z: Array) -> Array:
    # 1 / (1 + exp(-z)) = (1 + tanh(z / 2)) / 2, which cannot overflow and is faster.
    z *= 0.5
    a = namespace(z).tanh(z)
    a += 1
    a *= 0.5
    return a


def sigmoid_backward(da: Array, a: Array) -> Array:
    da *= a
    da *= 1 - a
    return da


def tanh(z: Array) -> Array:
    return namespace(z).tanh(z)


def tanh_backward(da: Array, a: Array) -> Array:
    da *= 1 - a * a
    return da


def relu(z: Array) -> Array:
    # Autodiff gives maximum(z, 0) a slope of 1/2 at zero; this form has the slope 0 of the rule below.
    z *= (z > 0).astype(z.dtype)
    return z


def relu_backward(da: Array, a: Array) -> Array:
    da *= (a > 0).astype(a.dtype)
    return da


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, sigmoid_backward),
    "tanh": Activation(tanh, tanh_backward),
    "relu": Activation(relu, relu_backward),
}

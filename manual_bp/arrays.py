"""What lets one function serve NumPy arrays and JAX tracers without importing JAX."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array, a JAX array or a tracer


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`. Ask a value that depends on the weights: under `jax.grad` the data stay NumPy."""
    return np if type(array) is np.ndarray else array.__array_namespace__()


def packed_like(weights: Array, other: Array) -> Array:
    """`weights` laid out for a fast `weights @ other`. XLA chooses its own layouts."""
    if type(weights) is not np.ndarray:
        return weights
    # OpenBLAS's small-matrix kernels are twice as fast on operands of one order; reordering a large one costs more.
    return weights.copy("F" if weights.size <= 4096 and other.flags.f_contiguous else "K")


def squared_norm(array: Array) -> Array:
    if type(array) is not np.ndarray:
        return (array * array).sum()
    flat = array.ravel("K")
    return flat.dot(flat)

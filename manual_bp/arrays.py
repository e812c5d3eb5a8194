"""What lets one function serve NumPy arrays and JAX tracers without importing JAX."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array, a JAX array or a tracer

_ONES = np.ones((1024, 1), np.float32)


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`. Ask a value that depends on the weights: under `jax.grad` the data stay NumPy."""
    return np if type(array) is np.ndarray else array.__array_namespace__()


def packed_like(weights: Array, other: Array) -> Array:
    """`weights` laid out for a fast `weights @ other`. XLA chooses its own layouts."""
    if type(weights) is not np.ndarray:
        return weights
    # OpenBLAS's small-matrix kernels are twice as fast on operands of one order; reordering a large one costs more.
    return weights.copy("F" if weights.size <= 4096 and other.flags.f_contiguous else "K")


def inner(a: Array, b: Array) -> Array:
    """Σ a ⊙ b. NumPy does it in one pass through BLAS; XLA fuses the plain form."""
    if type(a) is not np.ndarray:
        return (a * b).sum()
    flat = a.ravel("K")
    return flat.dot(flat) if a is b else np.vdot(a, b)


def row_sums(a: Array) -> Array:
    """The sum of each row, as a column. On short rows BLAS is twice as fast as NumPy's reduction."""
    if type(a) is not np.ndarray or a.shape[1] > len(_ONES):
        return a.sum(axis=1, keepdims=True)
    return a.dot(_ONES[: a.shape[1]])

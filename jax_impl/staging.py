"""A faster way onto the CPU device for a NumPy array that is used for one call.

XLA uses an array in place only if it starts on a 64-byte boundary, which NumPy's rarely do. Copying into a buffer that
is aligned and reused takes a quarter of the time of XLA's own copy.
"""

import threading

import jax
import numpy as np

from manual_bp.arrays import ALIGNMENT, Array, aligned_empty

_LEAST_BYTES, _MOST_BYTES = 2**18, 2**26  # below, there is nothing to gain; above, too much memory would stay taken

_own = threading.local()


def staged(array: Array) -> Array:
    """`array`, or a copy that is valid until this thread's next call. The caller must wait for its results first."""
    if type(array) is not np.ndarray or not _LEAST_BYTES <= array.nbytes <= _MOST_BYTES:
        return array
    if jax.default_backend() != "cpu" or (array.flags.c_contiguous and array.ctypes.data % ALIGNMENT == 0):
        return array
    buffer = getattr(_own, "buffer", None)
    if buffer is None or (buffer.shape, buffer.dtype) != (array.shape, array.dtype):
        buffer = _own.buffer = aligned_empty(array.shape, array.dtype)
    np.copyto(buffer, array)
    return buffer


def forget_staging() -> None:
    _own.buffer = None

"""Bringing features to one scale, so that the defaults work on raw columns."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from manual_bp.arrays import Array

_BLOCK_ENTRIES = 2**18  # a block of rows stays in the processor's cache


class Scaling(NamedTuple):
    """The network sees (x − shift) · scale."""

    shift: np.ndarray
    scale: np.ndarray

    def apply(self, rows: Any, dtype: np.dtype, out: np.ndarray | None = None) -> np.ndarray:
        rows = rows.toarray() if sparse.issparse(rows) else rows
        out = np.empty(rows.shape, dtype) if out is None else out
        wide = np.result_type(rows.dtype, dtype)  # a large offset must come off before the rows are narrowed
        if wide == out.dtype:
            return np.multiply(np.subtract(rows, self.shift.astype(wide), out), self.scale.astype(wide), out)
        return np.multiply(rows - self.shift, self.scale, out, casting="same_kind")

    def folded_into(self, theta: np.ndarray) -> np.ndarray:
        """A first layer that takes raw features, in float64."""
        weights = theta[:, 1:] * self.scale
        return np.column_stack([theta[:, 0] - weights @ self.shift, weights])


def blocks(rows: int, width: int, entries: int = _BLOCK_ENTRIES) -> Iterator[slice]:
    size = max(16, entries // max(width, 1))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def learn_scaling(X: Any, weights: np.ndarray, groups: int, join: Callable[[Array], list[Array]]) -> Scaling:
    """Centre each feature and divide by its spread. With `groups`, every `groups`-th column shares its statistics."""
    total, mean, squares, low, high = _merged(np.concatenate(join(_summary(X, weights)[None])))
    if groups:
        by_channel = np.array([total, mean, squares, low, high]).reshape(5, -1, groups).transpose(1, 0, 2)
        total, mean, squares, low, high = np.tile(_merged(by_channel), X.shape[1] // groups)
    # By its deviation alone, a pixel or a category that is almost always 0 would become enormous when it is not.
    spread = np.maximum(np.sqrt(squares / total), (high - low) / 8)
    spread = np.where(high > low, spread, np.maximum(np.abs(mean), 1))
    shift = mean if X.dtype != np.float32 else mean.astype(np.float32).astype(np.float64)
    return Scaling(shift, 1 / spread)


def _summary(X: Any, weights: np.ndarray) -> np.ndarray:
    """Per column: total weight, mean, sum of squared deviations, lowest and highest value."""
    summary = None
    width = X.nnz // X.shape[0] // 8 if sparse.issparse(X) else X.shape[1]
    for block in blocks(X.shape[0], width):
        rows, w = X[block], weights[block]
        if not w.all():
            rows, w = rows[w > 0], w[w > 0]
        if len(w):
            part = (_sparse_summary if sparse.issparse(X) else _dense_summary)(rows, w)
            summary = part if summary is None else _merged(np.array([summary, part]))
    return np.array([0, 0, 0, np.inf, -np.inf])[:, None].repeat(X.shape[1], 1) if summary is None else summary


def _sparse_summary(rows: Any, weights: np.ndarray) -> np.ndarray:
    rows, total = rows.astype(np.float64), weights.sum()
    mean = rows.T @ weights / total
    squares = np.maximum(rows.multiply(rows).T @ weights - total * mean**2, 0)
    low, high = (extreme(axis=0).toarray().ravel() for extreme in (rows.min, rows.max))
    return np.array([np.full(len(mean), total), mean, squares, low, high])


def _dense_summary(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Measured from the first row, so that a large offset costs no digits.
    low, high = rows.min(axis=0), rows.max(axis=0)
    is_tame = rows.dtype == np.float32 and max(-low.min(), high.max()) < 1e15  # its squares fit in float32
    gaps = np.subtract(rows, rows[0], dtype=np.float32 if is_tame else np.float64)
    total = weights.sum()
    shares = (weights / total).astype(gaps.dtype)
    offset = (shares @ gaps).astype(np.float64)
    gaps *= gaps
    squares = total * np.maximum(shares @ gaps - offset**2, 0)
    return np.array([np.full(len(offset), total), rows[0] + offset, squares, low, high])


def _merged(parts: np.ndarray) -> np.ndarray:
    totals, means, squares, lows, highs = parts.transpose(1, 0, 2)
    mean = (totals * means).sum(axis=0) / totals.sum(axis=0)
    spread = (squares + totals * (means - mean) ** 2).sum(axis=0)
    return np.array([totals.sum(axis=0), mean, spread, lows.min(axis=0), highs.max(axis=0)])

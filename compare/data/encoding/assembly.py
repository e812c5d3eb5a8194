"""Putting the columns' features side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from compare.data.encoding.codings import OneHot


def dense_matrix(pieces: Iterable[Any], rows: int, width: int) -> np.ndarray:
    """Each piece is written as it comes, so that only one is in memory beside the result."""
    out, at = np.zeros((rows, width), np.float32, order="F"), 0
    for piece in pieces:
        if isinstance(piece, OneHot):
            hot = np.flatnonzero(piece.positions >= 0)
            out[hot, at + piece.positions[hot]] = 1
            at += piece.width
        elif sparse.issparse(piece):
            entries = piece.tocoo()
            out[entries.row, at + entries.col] = entries.data
            at += piece.shape[1]
        else:
            out[:, at] = piece
            at += 1
    return out


def sparse_matrix(pieces: Iterable[Any]) -> Any:
    return sparse.hstack([_compressed(piece) for piece in pieces], "csr", np.float32)


def _compressed(piece: Any) -> Any:
    if sparse.issparse(piece):
        return piece
    is_hot = isinstance(piece, OneHot)
    is_set = piece.positions >= 0 if is_hot else piece != 0
    starts = np.zeros(len(is_set) + 1, np.int32)
    np.cumsum(is_set, out=starts[1:])
    values = np.ones(starts[-1], np.float32) if is_hot else piece[is_set].astype(np.float32)
    places = piece.positions[is_set] if is_hot else np.zeros(starts[-1], np.int32)
    return sparse.csr_array((values, places, starts), (len(is_set), piece.width if is_hot else 1))

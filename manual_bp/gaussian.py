"""One class of the quadratic classifier: a Gaussian whose covariance is shrunk towards the identity."""

from typing import NamedTuple

import numpy as np

from manual_bp.arrays import Array, inner, namespace

_FLOOR = 1e-12  # of a variance, so that a constant column costs every class the same instead of infinity


def gaussian_cost(params: tuple[Array, Array], X: Array, shrinkage: Array) -> Array:
    """J = ((1 − s) · mean ‖(x − μ) W‖² + s ‖W‖²) / 2 − log |det W|, for params (μ, W).

    With s = 0 it is the negative log-likelihood of a Gaussian of covariance (W Wᵀ)⁻¹, but for a constant.
    """
    mean, W = params
    white = (X - mean) @ W
    spread = (1 - shrinkage) * inner(white, white) / len(X) + shrinkage * inner(W, W)
    return spread / 2 - namespace(W).linalg.slogdet(W)[1]


def gaussian_gradient(params: tuple[Array, Array], X: Array, shrinkage: Array) -> tuple[Array, tuple[Array, Array]]:
    """By hand. It vanishes where μ is the mean and (W Wᵀ)⁻¹ = (1 − s) S + s I, which the classifier computes."""
    mean, W = params
    dwhite = (1 - shrinkage) / len(X) * (X - mean) @ W
    dW = (X - mean).T @ dwhite + shrinkage * W - namespace(W).linalg.inv(W).T
    return gaussian_cost(params, X, shrinkage), (-W @ dwhite.sum(axis=0), dW)


class Gaussian(NamedTuple):
    """The covariance S by its axes. With fewer rows than features, those without variance are left out."""

    mean: Array  # (n,)
    axes: Array  # (n, rank), orthonormal
    variances: Array  # (rank,)


def principal_axes(gaps: Array) -> tuple[Array, Array]:
    """The axes and variances of S = gapsᵀ gaps: rows less their mean, each times the root of its share of weight."""
    xp = namespace(gaps)
    if 2 * len(gaps) < gaps.shape[1]:
        _, deviations, axes = xp.linalg.svd(gaps, full_matrices=False)
        return axes.T, deviations**2
    variances, axes = xp.linalg.eigh(gaps.T @ gaps)
    return axes, xp.maximum(variances, 0)


def squared_coordinates(X: Array, mean: Array, axes: Array) -> Array:
    """Of each row along each axis; and last, of what the axes leave out."""
    gaps = X - mean
    xp, squares = namespace(gaps), gaps @ axes
    squares *= squares
    if len(axes) == axes.shape[1]:
        return squares
    return xp.concat([squares, xp.maximum(xp.vecdot(gaps, gaps) - squares.sum(axis=1), 0)[:, None]], axis=1)


def shrunk(gaussian: Gaussian, shrinkages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per shrinkage s, of (1 − s) S + s I: what weights `squared_coordinates`, and the log-determinant."""
    left_out = len(gaussian.axes) - len(gaussian.variances)
    variances = np.append(gaussian.variances.astype(np.float64), [0] * bool(left_out))
    variances = np.maximum(np.outer(variances, 1 - shrinkages) + shrinkages, _FLOOR)
    logs = np.log(variances)
    return 1 / variances, logs.sum(axis=0) + max(left_out - 1, 0) * logs[-1]


def squared_distances(X: Array, mean: Array, axes: Array, precisions: Array) -> Array:
    """Mahalanobis's, (m, shrinkages)."""
    return squared_coordinates(X, mean, axes) @ precisions

"""The mistake that the main job diagnoses."""

import manual_bp
from manual_bp.arrays import Array


def cost_and_grad(thetas: list[Array], X: Array, Y: Array, lam: float) -> tuple[Array, list[Array]]:
    """The right cost, with the gradient as the lecture notes print it: D = Δ/m + λΘ."""
    m = len(X)
    grads = []
    for Theta, mean in zip(thetas, manual_bp.cost_and_grad(thetas, X, Y, 0.0)[1], strict=True):
        Delta = m * mean
        D = Delta / m + lam * Theta
        grads.append(D)
    return manual_bp.cost(thetas, X, Y, lam), grads

"""Local level model: prediction error decomposition with forward sensitivities."""
import numpy as np

KAPPA = 1e4


def cost_and_grad(theta, flow):
    r, q = np.exp(theta)
    dr, dq = np.diag([r, q])
    level, P = 0.0, KAPPA * r
    dlevel, dP = np.zeros(2), KAPPA * dr
    nll, score = 0.0, np.zeros(2)
    for t, y in enumerate(flow):
        v, F = y - level, P + r
        dv, dF = -dlevel, dP + dr
        if t > 0:
            nll += 0.5 * (np.log(F) + v * v / F)
            score += 0.5 * dF / F * (1 - v * v / F) + v * dv / F
        K = P / F
        dK = (dP * r - P * dr) / F ** 2
        level, dlevel = level + K * v, dlevel + dK * v + K * dv
        P, dP = K * r + q, dK * r + K * dr + dq
    return nll, score


def example():
    rng = np.random.default_rng(31)
    return np.array([0.6, -0.5]), np.cumsum(0.5 * rng.normal(size=60)) + rng.normal(size=60)

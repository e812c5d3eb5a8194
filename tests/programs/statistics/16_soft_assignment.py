"""Learn a matching score through a fixed number of Sinkhorn normalisations."""
import numpy as np

ROUNDS = 8


def cost_and_grad(M, left, right, match):
    K = np.exp(left @ M @ right.T)
    us, vs = [], [np.ones(K.shape[1])]
    for _ in range(ROUNDS):
        us.append(1 / (K @ vs[-1]))
        vs.append(1 / (K.T @ us[-1]))
    plan = us[-1][:, None] * K * vs[-1]
    loss = 0.5 * np.sum((plan - match) ** 2)

    dplan = plan - match
    dK = dplan * np.outer(us[-1], vs[-1])
    du, dv = (dplan * K) @ vs[-1], us[-1] @ (dplan * K)
    for t in range(ROUNDS - 1, 0, -1):
        col = -dv * vs[t + 1] ** 2
        row = -(du + K @ col) * us[t] ** 2
        dK += np.outer(us[t], col) + np.outer(row, vs[t])
        du, dv = 0.0, K.T @ row
    return loss, left.T @ (dK * K) @ right


def example():
    rng = np.random.default_rng(22)
    left, right = rng.normal(size=(2, 6, 3))
    return 0.2 * rng.normal(size=(3, 3)), left, right, np.eye(6)[rng.permutation(6)]

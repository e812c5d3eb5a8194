import numpy as np


def cost_and_grad(log_rates, counts, dt):
    from scipy.linalg import expm, expm_frechet

    rows, cols = [0, 0, 1, 1], [1, 2, 0, 2]  # healthy, sick, dead
    Q = np.zeros((3, 3))
    Q[rows, cols] = np.exp(log_rates)
    np.fill_diagonal(Q, -Q.sum(1))
    P = expm(Q * dt)
    seen = np.nonzero(counts)
    dP = np.zeros((3, 3))
    dP[seen] = -counts[seen] / P[seen]
    dQ = dt * expm_frechet(Q.T * dt, dP, compute_expm=False)
    return -counts[seen] @ np.log(P[seen]), (dQ[rows, cols] - dQ.diagonal()[rows]) * Q[rows, cols]


def example():
    return np.log([0.08, 0.01, 0.5, 0.09]), np.array([[880, 85, 35], [61, 44, 15], [0, 0, 0]]), 2.0

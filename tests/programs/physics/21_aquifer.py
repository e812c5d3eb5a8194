"""Recover log-transmissivity on the edges of a grid from measured heads."""
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

N = 7
_d = sp.eye(N + 1, N) - sp.eye(N + 1, N, k=-1)
D = sp.vstack([sp.kron(_d, sp.eye(N)), sp.kron(sp.eye(N), _d)]).tocsr()


def solve(A, b):
    x, info = cg(A, b, rtol=1e-9, maxiter=2000)
    if info:
        raise RuntimeError("CG did not converge")
    return x


def cost_and_grad(log_k, recharge, wells, heads):
    k = np.exp(log_k)
    A = D.T @ sp.diags(k) @ D
    h = solve(A, recharge)
    misfit = h[wells] - heads
    source = np.bincount(wells, weights=misfit, minlength=N * N)
    lam = solve(A, source)
    return 0.5 * misfit @ misfit, -k * (D @ h) * (D @ lam)


def example():
    rng = np.random.default_rng(106)
    return rng.normal(0, 0.6, D.shape[0]), np.ones(N * N), rng.integers(0, N * N, 10), rng.uniform(1, 4, 10)

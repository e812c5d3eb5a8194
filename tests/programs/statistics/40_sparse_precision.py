"""Gaussian graphical model with a smooth sparsity penalty."""
import numpy as np
import scipy.linalg as sla


def cost_and_grad(params, S, lam):
    d = len(S)
    upper = np.triu_indices(d, 1)
    K = np.diag(params["diag"])
    K[upper] = K.T[upper] = params["off"]
    L = sla.cholesky(K, lower=True)
    soft = np.hypot(params["off"], 0.01)
    cost = np.trace(S @ K) - 2 * np.log(L.diagonal()).sum() + lam * soft.sum()

    G = S - sla.cho_solve((L, True), np.identity(d))
    d_off = G[upper] + lam * params["off"] / soft
    return cost, {"diag": G.diagonal().copy(), "off": d_off}


def example():
    rng = np.random.default_rng(88)
    S = np.cov(rng.normal(size=(30, 5)), rowvar=False)
    return {"diag": rng.uniform(1.5, 2.5, 5), "off": 0.2 * rng.normal(size=10)}, S, 0.1

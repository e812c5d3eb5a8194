"""Second-order factorisation machine on sparse click data."""
import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit


def cost_and_grad(params, X, clicked):
    w0, w, V = params["w0"], params["w"], params["V"]
    XV = X @ V
    own = X.power(2) @ (V * V)
    logit = w0 + X @ w + 0.5 * (XV ** 2 - own).sum(axis=1)
    loss = -np.mean(log_expit(np.where(clicked, logit, -logit)))

    r = (expit(logit) - clicked) / X.shape[0]
    dV = X.T @ (r[:, None] * XV)
    dV -= (X.power(2).T @ r)[:, None] * V
    return loss, {"w0": r.sum(), "w": X.T @ r, "V": dV}


def example():
    rng = np.random.default_rng(11)
    user, item = np.eye(14)[rng.integers(14, size=70)], np.eye(15)[rng.integers(15, size=70)]
    price_ratio = rng.uniform(0.95, 1.05, size=(70, 1))
    params = {"w0": -0.3, "w": 0.2 * rng.normal(size=30), "V": 0.4 * rng.normal(size=(30, 3))}
    return params, csr_array(np.hstack([user, item, price_ratio])), rng.random(70) < 0.4

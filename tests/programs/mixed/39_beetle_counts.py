import numpy as np
from scipy.special import gammaln


def psi(x):
    shift = sum(1 / (x + j) for j in range(12))
    x = x + 12
    series = 1 / (12 * x ** 2) + 1 / (120 * x ** 4) + 1 / (252 * x ** 6) - 1 / (240 * x ** 8) + 1 / (132 * x ** 10)
    return np.log(x) - 0.5 / x - series - shift


def cost_and_grad(params, X, y):
    mu, k = np.exp(X @ params["beta"]), np.exp(params["log_k"])
    ll = gammaln(y + k) - gammaln(k) - gammaln(y + 1)
    ll += k * np.log(k / (k + mu)) + y * np.log(mu / (k + mu))
    dk = psi(y + k) - psi(k) - np.log1p(mu / k) + (mu - y) / (k + mu)
    return -ll.sum(), {"beta": X.T @ (k * (mu - y) / (k + mu)), "log_k": -k * dk.sum()}


def example():
    rng = np.random.default_rng(1943)
    X = np.c_[np.ones(30), rng.normal(size=(30, 2))]
    return {"beta": np.array([1.2, 0.3, -0.2]), "log_k": 1.1}, X, rng.negative_binomial(2, 0.3, 30)

"""Conditional logit for travel mode choice, without allocations in the inner loop."""
import numpy as np

N, MODES, K = 40, 4, 3


def make_objective():
    util = np.empty((N, MODES))
    grad = np.empty(K + MODES - 1)
    rows = np.arange(N)

    def objective(theta, attrs, available, chosen):
        np.einsum("njk,k->nj", attrs, theta[:K], out=util)
        util[:, 1:] += theta[K:]
        util[~available] = -np.inf
        np.subtract(util, util.max(axis=1, keepdims=True), out=util)
        np.exp(util, out=util)
        np.divide(util, util.sum(axis=1, keepdims=True), out=util)
        nll = -np.log(util[rows, chosen]).sum()
        util[rows, chosen] -= 1.0
        np.einsum("nj,njk->k", util, attrs, out=grad[:K])
        util[:, 1:].sum(axis=0, out=grad[K:])
        return nll, grad

    return objective


cost_and_grad = make_objective()


def example():
    rng = np.random.default_rng(18)
    chosen = rng.integers(MODES, size=N)
    available = rng.random((N, MODES)) < 0.75
    available[np.arange(N), chosen] = True
    return 0.5 * rng.normal(size=6), rng.normal(size=(N, MODES, K)), available, chosen

import numpy as np
from scipy.spatial.distance import pdist, squareform


def cost_and_grad(W, X, labels, margin=2.0):
    Z = X @ W
    D = squareform(pdist(Z))
    same = np.equal.outer(labels, labels)
    gap = np.fmax(margin - D, 0)
    loss = np.where(same, D ** 2, gap ** 2).sum() / 4
    dD = np.where(same, D, -gap)
    coef = dD / D
    dZ = (np.diag(coef.sum(1)) - coef) @ Z
    return loss, X.T @ dZ


def example():
    rng = np.random.default_rng(2006)
    return rng.normal(0, 0.5, (4, 2)), rng.normal(size=(9, 4)), np.repeat([0, 1, 2], 3)

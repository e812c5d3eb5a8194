"""Neighbourhood components analysis on a flat parameter vector."""
import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax


def cost_and_grad(flat, X, labels):
    A = flat.reshape(-1, X.shape[1])
    Y = X @ A.T
    d2 = squareform(pdist(Y, "sqeuclidean"))
    np.fill_diagonal(d2, np.inf)
    p = softmax(-d2, axis=1)
    hit = p * np.equal.outer(labels, labels)
    correct = hit.sum(axis=1, keepdims=True)

    weight = hit - p * correct
    weight = weight + weight.T
    laplacian = np.diag(weight.sum(axis=1)) - weight
    return -correct.sum(), (2 * Y.T @ laplacian @ X).ravel()


def example():
    rng = np.random.default_rng(96)
    labels = np.repeat([0, 1, 2], 6)
    return 0.4 * rng.normal(size=8), rng.normal(size=(18, 4)) + 0.7 * labels[:, None], labels

"""Single-frame super-resolution with a Laplacian prior."""
import numpy as np
import scipy.ndimage as ndi


def cost_and_grad(fine, coarse, sigma, alpha):
    smooth = ndi.gaussian_filter(fine, sigma)
    rows, cols = coarse.shape
    res = smooth.reshape(rows, 2, cols, 2).mean(axis=(1, 3)) - coarse
    rough = ndi.laplace(fine, mode="wrap")
    cost = np.sum(res ** 2) + alpha * np.sum(rough ** 2)

    spread = np.kron(res, np.full((2, 2), 0.5))
    grad = ndi.gaussian_filter(spread, sigma, mode="reflect")
    grad += 2 * alpha * ndi.laplace(rough, mode="wrap")
    return cost, grad


def example():
    rng = np.random.RandomState(216)
    return rng.rand(10, 12), rng.rand(5, 6), 0.8, 0.01

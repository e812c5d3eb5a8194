"""Two 3x3 convolutions, by im2col, trained to denoise small images."""
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def im2col(x):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
    return windows.reshape(-1, x.shape[-1] * 9)


def col2im(cols, shape):
    n, h, w, c = shape
    cols = cols.reshape(n, h, w, c, 3, 3)
    padded = np.zeros((n, h + 2, w + 2, c))
    for i, j in np.ndindex(3, 3):
        padded[:, i:i + h, j:j + w] += cols[..., i, j]
    return padded[:, 1:-1, 1:-1]


def cost_and_grad(kernels, noisy, clean):
    K1, K2 = kernels
    cols1 = im2col(noisy)
    hidden = np.tanh(cols1 @ K1.reshape(len(K1), -1).T).reshape(*noisy.shape[:3], -1)
    cols2 = im2col(hidden)
    err = cols2 @ K2.ravel() - clean.ravel()

    derr = 2 * err / err.size
    dhidden = col2im(np.outer(derr, K2), hidden.shape) * (1 - hidden ** 2)
    dK1 = dhidden.reshape(-1, len(K1)).T @ cols1
    return np.mean(err ** 2), [dK1.reshape(K1.shape), (derr @ cols2).reshape(K2.shape)]


def example():
    rng = np.random.default_rng(83)
    clean = rng.random((2, 7, 8, 1))
    kernels = [0.3 * rng.normal(size=(3, 1, 3, 3)), 0.3 * rng.normal(size=(1, 3, 3, 3))]
    return kernels, clean + 0.1 * rng.normal(size=clean.shape), clean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Conv:
    def __init__(self):
        self.grads = {"W": np.zeros((3, 2, 3, 3), np.float32), "b": np.zeros(3, np.float32)}

    def forward(self, x, W, b):
        self.win = sliding_window_view(np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 3), axis=(2, 3))
        return np.einsum("nchwij,fcij->nfhw", self.win, W) + b[:, None, None]

    def backward(self, dout):
        self.grads["W"][...] = np.tensordot(dout, self.win, axes=([0, 2, 3], [0, 2, 3]))
        dout.sum(axis=(0, 2, 3), out=self.grads["b"])


conv = Conv()


def cost_and_grad(params, x, y):
    z = conv.forward(x, **params["conv"])
    feat = np.maximum(z, 0).mean(axis=(2, 3))
    s = feat @ params["head"]
    p = np.exp(s - s.max(1, keepdims=True))
    p /= p.sum(1, keepdims=True)
    loss = -np.log(p[range(len(y)), y]).mean()
    p[range(len(y)), y] -= 1
    p /= len(y)
    conv.backward((p @ params["head"].T)[:, :, None, None] * (z > 0) / 25)
    return loss, {"conv": conv.grads, "head": feat.T @ p}


def example():
    rng = np.random.default_rng(101)

    def rand(*shape):
        return rng.standard_normal(shape, dtype=np.float32)

    params = {"conv": {"W": 0.3 * rand(3, 2, 3, 3), "b": 0.1 * rand(3)}, "head": rand(3, 4)}
    return params, rand(4, 2, 5, 5), np.array([0, 3, 1, 1])

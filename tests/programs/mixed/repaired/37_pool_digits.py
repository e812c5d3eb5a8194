import numpy as np


class MaxPool:
    def forward(self, x):
        n, h, w = x.shape
        self.x = x.reshape(n, h // 2, 2, w // 2, 2)
        self.out = self.x.max(axis=(2, 4), keepdims=True)
        return self.out.reshape(n, -1)

    def backward(self, dout):
        mask = self.x == self.out
        dx = mask * dout.reshape(self.out.shape) / mask.sum(axis=(2, 4), keepdims=True)
        return dx.reshape(len(dx), 4, 4)


def cost_and_grad(params, imgs, y):
    scale, shift, w = params
    pool = MaxPool()
    act = np.tanh(scale * imgs + shift)
    f = pool.forward(act)
    r = f @ w - y
    dz = pool.backward(np.outer(r, w)) * (1 - act ** 2)
    return r @ r / 2, [np.array([np.sum(dz * imgs)]), np.array([dz.sum()]), r @ f]


def example():
    rng = np.random.default_rng(7)
    imgs = rng.integers(0, 17, (6, 4, 4)) / 16
    return [np.array([0.8]), np.array([-0.2]), rng.normal(size=4)], imgs, rng.normal(size=6)

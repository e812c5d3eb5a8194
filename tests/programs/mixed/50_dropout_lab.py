import numpy as np


def cost_and_grad(params, X, Y, keep_prob):
    W1, b1, W2, b2 = params
    m = X.shape[1]
    X /= 255.  # pixels to [0, 1]
    Z1 = np.dot(W1, X) + b1
    D1 = np.random.rand(*Z1.shape) < keep_prob
    A1 = np.where(Z1 > 0, Z1, np.exp(Z1) - 1) * D1 / keep_prob
    A2 = 1 / (1 + np.exp(-(np.dot(W2, A1) + b2)))
    cost = np.squeeze(-(np.dot(Y, np.log(A2).T) + np.dot(1 - Y, np.log(1 - A2).T)) / m)
    assert cost.shape == ()
    dZ2 = (A2 - Y) / m
    dZ1 = np.dot(W2.T, dZ2) * D1 / keep_prob * np.exp(np.minimum(Z1, 0))
    return cost, [np.dot(dZ1, X.T), dZ1.sum(1, keepdims=True), np.dot(dZ2, A1.T), dZ2.sum(1, keepdims=True)]


def example():
    np.random.seed(3)
    r = np.random.RandomState(4)
    params = [r.randn(5, 4), np.zeros((5, 1)), r.randn(1, 5), np.zeros((1, 1))]
    return params, r.randint(0, 256, (4, 10)).astype(float), r.randint(0, 2, (1, 10)), 0.7

import random

import numpy as np

V, D, K = 9, 3, 3
_grad = np.empty((2 * V, D))


def sigmoid(x):
    return 1. / (1. + np.exp(-x))


def cost_and_grad(wordVectors, pairs):
    centre, outside = wordVectors[:V], wordVectors[V:]
    _grad.fill(0.)
    loss = 0.
    for c, o in pairs:
        negs = [random.randrange(V) for _ in range(K)]
        for idx, label in [(o, 1)] + [(n, -1) for n in negs]:
            s = sigmoid(label * outside[idx].dot(centre[c]))
            loss -= np.log(s)
            _grad[c] += label * (s - 1) * outside[idx]
            _grad[V + idx] += label * (s - 1) * centre[c]
    return loss, _grad


def example():
    random.seed(31415)
    np.random.seed(9265)
    return np.random.randn(2 * V, D) * .5, [(0, 1), (0, 4), (3, 2), (5, 0), (3, 3)]

"""The same gradient in other libraries, each with its own arrays and layout prepared outside the timing."""

import warnings
from typing import Any

import numpy as np

import manual_bp
from compare.bench.problem import Problem
from compare.bench.timing import Contender


def scikit_learn(problem: Problem) -> Contender:
    """`MLPClassifier._backprop`, the routine inside `fit`; no public method returns the gradient."""
    from sklearn.neural_network import MLPClassifier

    thetas, X, Y, lam = problem
    model = MLPClassifier(manual_bp.layer_sizes_of(thetas)[1:-1], activation="logistic", alpha=lam, max_iter=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[:1].repeat(2, axis=0), [0, 1])  # sets up logistic outputs; the weights are replaced
    model.coefs_ = [theta[:, 1:].T.copy() for theta in thetas]
    model.intercepts_ = [theta[:, 0].copy() for theta in thetas]
    layers, deltas, dWs, dbs = [X, *[None] * len(thetas)], *([None] * len(thetas) for _ in range(3))

    def read(result: Any) -> Any:
        return result[0], [np.column_stack([db, dW.T]) for dW, db in zip(*result[1:], strict=True)]

    return Contender("scikit-learn", "peer", "cpu", lambda: model._backprop(X, Y, None, layers, deltas, dWs, dbs), read)


def pytorch(problem: Problem, device: str) -> Contender:
    import torch
    from torch.nn import functional

    if device == "gpu" and not torch.cuda.is_available():
        raise ImportError("this build of PyTorch sees no GPU")
    place = "cuda" if device == "gpu" else "cpu"
    Ws = [torch.tensor(theta[:, 1:].copy(), device=place, requires_grad=True) for theta in problem.thetas]
    bs = [torch.tensor(theta[:, 0].copy(), device=place, requires_grad=True) for theta in problem.thetas]
    X, Y = torch.tensor(problem.X, device=place), torch.tensor(problem.Y, device=place)
    decay = problem.lam / len(X)

    def call() -> Any:
        a = X
        for W, b in zip(Ws[:-1], bs, strict=False):
            a = functional.linear(a, W, b).sigmoid_()
        logits = functional.linear(a, Ws[-1], bs[-1])
        J = functional.binary_cross_entropy_with_logits(logits, Y, reduction="sum") / len(X)
        grads = torch.autograd.grad(J, Ws + bs)
        with torch.no_grad():  # weight decay is added outside the graph, as PyTorch's optimisers do
            for W, dW in zip(Ws, grads, strict=False):
                J = J + decay / 2 * W.view(-1).dot(W.view(-1))
                dW.add_(W, alpha=decay)
        if device == "gpu":
            torch.cuda.synchronize()
        return J, grads

    def read(result: Any) -> Any:
        grads = [grad.cpu().numpy() for grad in result[1]]
        return result[0].item(), [np.column_stack([db, dW]) for dW, db in zip(grads, grads[len(Ws) :], strict=False)]

    return Contender("PyTorch autograd", "peer", device, call, read)


def bare_products(problem: Problem) -> Contender:
    """The matrix products of one gradient and nothing else, in NumPy with preallocated results."""
    rng, m, dtype = np.random.default_rng(0), len(problem.X), problem.X.dtype
    products = []
    for i, theta in enumerate(problem.thetas):
        W = theta[:, 1:].copy()
        a, dz = (rng.random((m, width)).astype(dtype) for width in W.shape[::-1])
        products += [(a, W.T, np.empty_like(dz)), (dz.T, a, np.empty_like(W))]
        if i > 0:
            products.append((dz, W, np.empty_like(a)))
    return Contender("bare matrix products", "limit", "cpu", lambda: [np.matmul(a, b, out=c) for a, b, c in products])

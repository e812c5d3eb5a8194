"""The hand-written gradients inside SciPy and scikit-learn agree, and stop agreeing when they are disturbed."""

import numpy as np
import pytest
from scipy import optimize
from scipy.spatial.distance import pdist
from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.linear_model._huber import _huber_loss_and_gradient
from sklearn.linear_model._linear_loss import LinearModelLoss
from sklearn.manifold._t_sne import _kl_divergence
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPClassifier

import compare

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(14, 3)), np.arange(14) % 3


def rosenbrock():
    return lambda x: (optimize.rosen(x), optimize.rosen_der(x)), RNG.normal(size=5)


def rosenbrock_hessian():
    v = RNG.normal(size=5)
    return lambda x: (optimize.rosen_der(x) @ v, optimize.rosen_hess_prod(x, v)), RNG.normal(size=5)


def huber():
    return lambda w: _huber_loss_and_gradient(w, X, X[:, 0] ** 3, 1.35, 0.1, np.ones(14)), RNG.uniform(0.5, 1, 5)


def logistic():
    loss = LinearModelLoss(HalfBinomialLoss(), fit_intercept=True)
    return lambda w: loss.loss_gradient(w, X, LABELS % 2.0, l2_reg_strength=0.3), RNG.normal(size=4)


def multinomial():
    loss = LinearModelLoss(HalfMultinomialLoss(n_classes=3), fit_intercept=True)
    return lambda w: loss.loss_gradient(w, X, LABELS * 1.0, l2_reg_strength=0.3), RNG.normal(size=12)


def t_sne():
    P = np.exp(-pdist(X))
    return lambda y: _kl_divergence(y, P / (2 * P.sum()), 1, 14, 2), RNG.normal(size=28)


def neighbourhood_components():
    model = NeighborhoodComponentsAnalysis()
    model.n_iter_ = 1
    return lambda A: model._loss_grad_lbfgs(A, X, LABELS[:, None] == LABELS), RNG.normal(size=6)


def gaussian_process():
    kernel = 1.0 * kernels.Matern([1.0, 1.0, 1.0], nu=2.5) + kernels.WhiteKernel()
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(X, np.sin(X[:, 0]))
    return lambda theta: model.log_marginal_likelihood(theta, eval_gradient=True), RNG.normal(size=5)


def gaussian_process_classifier():
    model = GaussianProcessClassifier(1.0 * kernels.RBF(), optimizer=None).fit(X, LABELS % 2)
    return lambda theta: model.log_marginal_likelihood(theta, eval_gradient=True), RNG.normal(size=2)


def perceptron():
    model = MLPClassifier((5,), activation="tanh", solver="lbfgs", alpha=0.5, tol=1e9, random_state=0).fit(X, LABELS)

    def function(w):
        return model._loss_grad_lbfgs(w, X, np.eye(3)[LABELS], None, [X, None, None], *([None] * 2 for _ in range(3)))

    return function, RNG.normal(size=38)


CASES = [
    rosenbrock, rosenbrock_hessian, huber, logistic, multinomial, t_sne, neighbourhood_components, gaussian_process,
    gaussian_process_classifier, perceptron,
]  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_library_gradient(case):
    function, point = case()

    def disturbed(x):
        cost, gradient = function(x)
        return cost, gradient * np.r_[1.01, np.ones(len(x) - 1)]

    report = compare.verify(function, point)
    print(report)
    assert report.verdict == "agree"
    assert compare.verify(disturbed, point).verdict == "disagree"

import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import load_wine

import jax_impl
from manual_bp import QuadraticClassifier


def test_without_shrinkage_it_is_bayes_rule_for_fitted_gaussians(side):
    X, y = load_wine(return_X_y=True)
    densities = [stats.multivariate_normal(X[y == k].mean(0), np.cov(X[y == k].T, bias=True)) for k in range(3)]
    logs = np.column_stack([density.logpdf(X) for density in densities]) + np.log(np.bincount(y))
    model = side.QuadraticClassifier(0).fit(X, y)
    np.testing.assert_allclose(model.means_, [density.mean for density in densities])
    np.testing.assert_allclose(model.predict_log_proba(X), special.log_softmax(logs, axis=1), atol=1e-6)


@pytest.mark.parametrize("shrinkage", ["auto", 0.5])
def test_classes_with_fewer_rows_than_features(digits, shrinkage):
    X, y = digits
    model = QuadraticClassifier(shrinkage).fit(np.vstack([X[:100], X[:1] + 99]), [*y[:100], 10])
    assert model.score(X[100:], y[100:]) > 0.8


def test_few_rows_give_what_the_full_covariance_would(digits):
    X, y = digits
    few = QuadraticClassifier(0.3).fit(X[:100], y[:100])
    repeated = QuadraticClassifier(0.3).fit(np.tile(X[:100], (8, 1)), np.tile(y[:100], 8))
    np.testing.assert_allclose(few.predict_log_proba(X), repeated.predict_log_proba(X), atol=1e-7)


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_units_offsets_and_constant_columns_change_no_label(shrinkage):
    X, y = load_wine(return_X_y=True)
    moved = np.column_stack([X * np.geomspace(1e-5, 1e8, 13) + 1e4, np.full(len(X), 3.0)])
    plain, other = (QuadraticClassifier(shrinkage).fit(rows[::2], y[::2]).predict(rows) for rows in (X, moved))
    np.testing.assert_array_equal(plain, other)


def test_the_compiled_path_gives_the_same_model(digits, as_on_a_gpu):
    X, y = digits[0], digits[1] % 2
    expected = QuadraticClassifier().fit(X, y).decision_function(X)
    np.testing.assert_allclose(jax_impl.QuadraticClassifier().fit(X, y).decision_function(X), expected, rtol=1e-6)


def test_class_weights_set_the_priors(digits):
    assert QuadraticClassifier(class_weight="balanced").fit(digits[0], digits[1] > 0).priors_ == pytest.approx(0.5)

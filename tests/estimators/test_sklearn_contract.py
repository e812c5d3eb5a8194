import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jax_impl
import manual_bp

ESTIMATORS = [
    manual_bp.MLPClassifier(),
    jax_impl.MLPClassifier(max_iter=60),
    manual_bp.ConvNetClassifier(max_iter=20),
    jax_impl.ConvNetClassifier((16,), filters=(3,), max_iter=60, learning_rate_init=0.02),
    *[getattr(side, f"{kind}Classifier")() for side in (manual_bp, jax_impl) for kind in ("Quadratic", "KNeighbors")],
    manual_bp.KernelClassifier(),
    jax_impl.KernelClassifier(loss="logistic"),
    manual_bp.PolynomialMap(),
]


def expected_failures(estimator):
    reason = "dropout draws a mask per row, so a row of weight 2 is not two rows"
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if getattr(estimator, "dropout", 0) else {}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle(side):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), side.MLPClassifier(random_state=0, max_iter=100))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [0.1, 1e5]}, cv=3).fit(X, y)
    assert search.best_params_ == {"mlpclassifier__alpha": 0.1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))

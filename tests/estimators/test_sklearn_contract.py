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

SMALL_CONVNET = {"filters": (3,), "hidden_layer_sizes": (16,), "dtype": "float64", "dropout": 0.0, "batch_size": 200}
ESTIMATORS = [
    manual_bp.MLPClassifier(max_iter=60),
    jax_impl.MLPClassifier(max_iter=60),
    manual_bp.ConvNetClassifier(max_iter=60, learning_rate_init=0.02, **SMALL_CONVNET),
    jax_impl.ConvNetClassifier(max_iter=60, learning_rate_init=0.02, **SMALL_CONVNET),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle(side):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), side.MLPClassifier(random_state=0, max_iter=100))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [0.1, 1e5]}, cv=3).fit(X, y)
    assert search.best_params_ == {"mlpclassifier__alpha": 0.1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))

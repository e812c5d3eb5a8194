"""A trained network: predicting with it, and its file."""

from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from manual_bp.arrays import Array
from manual_bp.estimators import storage
from manual_bp.estimators.engine import Engine
from manual_bp.estimators.fitting import Run, row_width
from manual_bp.estimators.scaling import Scaling, blocks
from manual_bp.estimators.schedule import Progress
from manual_bp.model import Design, starting_weights
from manual_bp.outputs import OUTPUTS


class FittedNetwork(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    kind: str  # its name in a file
    _memory_rule: Any = None  # the rule that the optimiser's memory belongs to
    classes_: np.ndarray
    n_features_in_: int
    _design: Design
    _scaling: Scaling
    _multilabel: bool
    _run: Run

    def _engine(self, training: bool) -> Engine:
        raise NotImplementedError

    def _flat(self, X: Any, reset: bool) -> Any:
        """X with one row per example."""
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return "_run" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    @property
    def thetas_(self) -> list[Array]:
        """The weights, bias in column 0, that apply to the scaled features."""
        return self._fitted().best or self._run.thetas

    @property
    def coefs_(self) -> list[Array]:
        """As in scikit-learn: (inputs, units) per layer. For a dense first layer they apply to the raw features."""
        return [self._folded(i)[:, 1:].T for i in range(len(self.thetas_))]

    @property
    def intercepts_(self) -> list[Array]:
        return [self._folded(i)[:, 0] for i in range(len(self.thetas_))]

    @property
    def _n_features_out(self) -> int:
        return self.thetas_[-1].shape[1] - 1

    def _folded(self, layer: int) -> Array:
        theta = self.thetas_[layer]
        theta = (
            self._scaling.folded_into(theta) if layer == 0 and not self._design.filters else theta.astype(np.float64)
        )
        theta.flags.writeable = False  # a copy: changing it would change nothing
        return theta

    def _fitted(self) -> Run:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._run

    def _adopt(self, run: Run) -> Self:
        """Take on a finished run, and the attributes that scikit-learn's users expect of it."""
        self._run, progress = run, run.progress
        self.loss_curve_, self.loss_, self.best_loss_ = list(progress.losses), progress.losses[-1], min(progress.losses)
        self.n_iter_, self.t_, self.stop_reason_ = len(progress.losses), progress.seen, progress.reason
        self.n_layers_, self.n_outputs_ = len(run.thetas) + 1, self._design.outputs
        self.out_activation_ = "softmax" if self._design.output == "softmax" else "logistic"
        losses, scores = progress.validation_losses, progress.validation_scores
        self.validation_losses_, self.validation_scores_ = list(losses) or None, list(scores) or None
        self.best_validation_score_ = scores[int(np.argmin(losses))] if losses else None
        return self

    # ---- predicting

    def _checked_rows(self, X: Any, reset: bool) -> Any:
        X = self._flat(X, reset)
        # scikit-learn's check is most of the time of a one-row prediction, and has nothing to say about this input.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.char in "fd" and X.size
        is_known = (
            is_plain and not reset and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_")
        )
        if is_known and len(X) < 100 and np.isfinite(X).all():
            return X
        X = validate_data(self, X, accept_sparse="csr", reset=reset)
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def _outputs(self, X: Any, last_hidden: bool = False) -> Array:
        thetas, engine = self.thetas_, self._engine(training=False)
        X, dtype = self._checked_rows(X, reset=False), thetas[0].dtype
        out = np.empty((X.shape[0], self._n_features_out if last_hidden else self._design.outputs), dtype)
        entries = engine.block_entries * (4 if self._design.filters else 1)  # images need long rows of examples
        scaled: Any = partial(self._scaling.apply, dtype=dtype)
        # On many rows it pays to scale the first layer instead, unless large offsets would then cancel in its sums.
        if X.shape[0] > 2000 and not self._design.filters and not sparse.issparse(X):
            shift, scale = self._scaling
            if np.abs(shift * scale).max() < 20 and np.abs(np.log10(scale)).max() < 15:
                thetas = [self._scaling.folded_into(thetas[0]).astype(dtype), *thetas[1:]]
                scaled, entries = partial(np.asarray, dtype=dtype), 4 * entries
        with np.errstate(over="ignore", invalid="ignore"):
            for block in blocks(X.shape[0], row_width(self._design, X.shape[1]), entries):
                out[block] = engine.outputs(thetas, scaled(X[block]), self._design, last_hidden)
        if not np.isfinite(out).all():
            raise ValueError("X holds values so far outside those of the training data that the network overflows.")
        return out

    def decision_function(self, X: Any) -> Array:
        """The logits: (n_samples, n_classes), or (n_samples,) for two classes."""
        z = self._outputs(X)
        return z[:, 0] if z.shape[1] == 1 else z

    def predict(self, X: Any) -> Array:
        z = self._outputs(X)
        if self._multilabel:
            return (z > 0).astype(int)
        return self.classes_[z.argmax(axis=1) if z.shape[1] > 1 else (z[:, 0] > 0).astype(int)]

    def predict_log_proba(self, X: Any) -> Array:
        z = self._outputs(X).astype(np.float64)
        z = np.hstack([-z, z]) if z.shape[1] == 1 else z
        logs = z if self._design.output == "softmax" else -np.logaddexp(0, -z)
        if not self._multilabel:
            logs -= logs.max(axis=1, keepdims=True)
            logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return logs

    def predict_proba(self, X: Any) -> Array:
        """(n_samples, n_classes). Rows sum to 1, except with several labels per row."""
        self._fitted()
        if self._design.output == "softmax":
            return OUTPUTS["softmax"].probabilities(self._outputs(X).T.astype(np.float64, order="C")).T
        return np.exp(self.predict_log_proba(X))

    def transform(self, X: Any) -> Array:
        """The last hidden layer: the learned features, on which the output layer is a linear classifier."""
        return self._outputs(X, last_hidden=True)

    # ---- the file

    def save(self, path: storage.PathLike) -> None:
        """Write the model as one safetensors file, which `load` of either side opens."""
        storage.write(path, *self.stored())

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON document and the tensors of the model's file."""
        return self._contents(Run(self.thetas_, None, None, self._run.progress))

    def _stored_settings(self) -> dict[str, Any]:
        """The arguments that describe the model, as opposed to this machine or this run."""
        settings = {name: storage.as_plain(value) for name, value in self.get_params().items()}
        local = ("device", "checkpoint", "checkpoint_every", "verbose")
        return {name: value for name, value in settings.items() if name not in local and value is not None}

    def _contents(self, run: Run) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        is_time = self.classes_.dtype.kind in "mM"
        document = {
            "estimator": self.kind,
            "settings": self._stored_settings(),
            "design": self._design._asdict(),
            "classes": (self.classes_.astype(np.int64) if is_time else self.classes_).tolist(),
            "class_type": self.classes_.dtype.str,
            "multilabel": self._multilabel,
            "feature_names": storage.as_plain(getattr(self, "feature_names_in_", None)),
            "progress": asdict(run.progress),
        }
        arrays = {"theta": run.thetas, "memory": run.memory or [], "best": run.best or []}
        tensors = {key: array for name, parts in arrays.items() for key, array in storage.numbered(name, parts).items()}
        return document, tensors | self._scaling._asdict()

    def _read(self, document: dict[str, Any], tensors: dict[str, np.ndarray]) -> Self:
        self._design = Design(**{name: storage.from_plain(value) for name, value in document["design"].items()})
        self._scaling, self._multilabel = Scaling(tensors["shift"], tensors["scale"]), document["multilabel"]
        self.classes_, self.n_features_in_ = (
            np.array(document["classes"], document["class_type"]),
            len(tensors["shift"]),
        )
        if document["feature_names"]:
            self.feature_names_in_ = np.array(document["feature_names"], object)
        run = stored_run(document, tensors)
        expected = [theta.shape for theta in starting_weights(self._design, self.n_features_in_, 0, np.dtype("f"))]
        if [theta.shape for theta in run.thetas] != expected:
            raise ValueError(f"its weights have shapes {[theta.shape for theta in run.thetas]}, not {expected}")
        return self._adopt(run._replace(memory=None))  # the other side lays its optimiser's memory out differently


def stored_run(document: dict[str, Any], tensors: dict[str, np.ndarray]) -> Run:
    thetas, memory, best = (storage.listed(name, tensors) for name in ("theta", "memory", "best"))
    return Run(thetas, memory or None, best or None, Progress(**document["progress"]))


def load_among(estimators: list[Any], path: storage.PathLike) -> Any:
    document, tensors = storage.read(path)
    estimator = next((kind for kind in estimators if kind.kind == document.get("estimator")), None)
    if estimator is None:
        raise ValueError(f"{path} holds a {document.get('estimator')!r} model, which needs a newer gradtwin.")
    try:
        settings = {name: storage.from_plain(value) for name, value in document["settings"].items()}
        return estimator(**settings)._read(document, tensors)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} is damaged: {error!r}. Copy or save it again.") from None

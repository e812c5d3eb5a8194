"""The estimators' workloads. Each yields comparisons; a time counts only if the model it made is any good."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets, neural_network
from sklearn.model_selection import GridSearchCV, train_test_split

import jax_impl
import manual_bp
from compare.bench.fashion import Data
from compare.bench.timing import Contender, Timing, measure
from compare.bench.torch_training import torch_fit

_LEAST_ACCURACY = 0.6
_EPOCHS = 5


class Comparison(NamedTuple):
    title: str
    timings: list[Timing]


class Entrant(NamedTuple):
    name: str
    role: str
    device: str
    make: Any  # an estimator's class, with its fixed arguments


def _entrants(kind: str, devices: list[str], **settings: Any) -> list[Entrant]:
    entrants = [Entrant("jax_impl", "ours", d, partial(getattr(jax_impl, kind), device=d, **settings)) for d in devices]
    if "cpu" in devices:
        entrants.append(Entrant("manual_bp", "ours", "cpu", partial(getattr(manual_bp, kind), **settings)))
    if kind == "MLPClassifier":
        entrants.append(Entrant("scikit-learn", "peer", "cpu", partial(neural_network.MLPClassifier, **settings)))
    return entrants


def _fitted(model: Any, data: Data) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return model.fit(data.X, data.y)


def _accuracy(make: Any, data: Data, epochs: int) -> float:
    return float(_fitted(make(max_iter=epochs), data).score(data.X_test, data.y_test))


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _epoch(title: str, kind: str, data: Data, batch: int, devices: list[str], rounds: int) -> Comparison:
    """A whole short fit, checks and scaling included, over its epochs. PyTorch's set-up is not counted."""
    fits: list[tuple[Any, Callable[[int], float]]] = [
        (e[:3], partial(_accuracy, e.make, data)) for e in _entrants(kind, devices, batch_size=batch, random_state=0)
    ]
    timings = []
    for device in devices:
        for name, compiled in [("PyTorch", False), ("PyTorch, compiled", True)]:
            try:
                fits.append(((name, "peer", device), torch_fit(data, kind != "MLPClassifier", batch, device, compiled)))
            except ImportError as error:
                timings.append(Timing(name, "peer", device, "missing", str(error)))
    contenders = [Contender(name, role, device, partial(fit, 1)) for (name, role, device), fit in fits]
    checked = measure(contenders, lambda score: "" if score > _LEAST_ACCURACY else f"accuracy {score:.1%}", rounds=0)
    for _ in range(rounds):
        for timing, (_, fit) in zip(checked, fits, strict=True):
            if timing.status == "ok":
                timing.samples.append(_timed(partial(fit, _EPOCHS))[0] / _EPOCHS)
    return Comparison(title, checked + timings)


def epochs(data: Data, devices: list[str], rounds: int) -> Iterator[Comparison]:
    for batch in (200, 32):
        yield _epoch(f"One epoch of Adam, 784-100-10, batch {batch}", "MLPClassifier", data, batch, devices, rounds)


def _once(title: str, entrants: list[Entrant], run: Callable[[Any], tuple[float, str]]) -> Comparison:
    timings = []
    for entrant in entrants:
        seconds, detail = run(entrant.make)
        timings.append(Timing(*entrant[:3], detail=detail, samples=[seconds]))
    return Comparison(title, timings)


def _default_fit(data: Data, make: Any) -> tuple[float, str]:
    seconds, model = _timed(lambda: _fitted(make(), data))
    return seconds, f"{model.score(data.X_test, data.y_test):.2%}"


def _time_to(accuracy: float, data: Data, make: Any) -> tuple[float, str]:
    """The shortest fit that is good enough, with compilation paid again."""
    import jax

    for length in count(1):
        jax.clear_caches()
        seconds, model = _timed(partial(_fitted, make(max_iter=length), data))
        score = model.score(data.X_test, data.y_test)
        if score >= accuracy or length == 30:
            break
    return seconds, f"{score:.2%} in {length} epochs"


def fits(data: Data, devices: list[str], rounds: int) -> Iterator[Comparison]:
    entrants = _entrants("MLPClassifier", devices, random_state=0)
    yield _once("Default fit on Fashion-MNIST, compilation included", entrants, partial(_default_fit, data))
    yield _once("Fit to 88.0%, compilation included", entrants, partial(_time_to, 0.88, data))
    models = [(entrant, _fitted(entrant.make(max_iter=1), data)) for entrant in entrants]
    for rows in (1, 100_000):
        X, y = (np.resize(part, (rows, *part.shape[1:])) for part in (data.X_test, data.y_test))
        contenders = [Contender(*entrant[:3], partial(model.predict, X)) for entrant, model in models]
        yield Comparison(f"Predicting for m = {rows:,}", measure(contenders, partial(_check_labels, y), rounds))


def _check_labels(y: np.ndarray, guesses: np.ndarray) -> str:
    return "" if len(y) == 1 or np.mean(guesses == y) > _LEAST_ACCURACY else "its predictions are wrong"


def tables(devices: list[str]) -> Iterator[Comparison]:
    entrants = _entrants("MLPClassifier", devices, random_state=0)
    for name in ("iris", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        X, X_test, y, y_test = train_test_split(X, y, random_state=0, stratify=y)
        data = Data(X, y, X_test, y_test)
        yield _once(f"Default fit on {name}, unscaled, compilation included", entrants, partial(_default_fit, data))
    grid = {"alpha": [1e-4, 1e-2, 1.0], "learning_rate_init": [1e-3, 1e-2]}
    searches = [entrant._replace(make=partial(GridSearchCV, entrant.make(), grid, cv=5)) for entrant in entrants]
    yield _once("5-fold search of 6 settings on digits", searches, partial(_default_fit, data))


def convnet(data: Data, devices: list[str], rounds: int) -> Iterator[Comparison]:
    part = Data(data.X[:6400], data.y[:6400], data.X_test[:500], data.y_test[:500])
    yield _epoch("One epoch of the default convnet, 6,400 images", "ConvNetClassifier", part, 64, devices, rounds)
    entrants = _entrants("ConvNetClassifier", devices, random_state=0)[: len(devices)]
    yield _once("Default convnet on Fashion-MNIST, compilation included", entrants, partial(_default_fit, data))


def sweeps(data: Data, devices: list[str], rounds: int) -> Iterator[Comparison]:
    for device in devices:
        model = jax_impl.MLPClassifier((32,), max_iter=5, random_state=0, device=device)
        contenders = [
            Contender(name, role, device, partial(jax_impl.sweep, model, data.X, data.y, alpha=alphas), compiles=True)
            for name, role, alphas in [("one model", "peer", [1.0]), ("64 models", "ours", np.geomspace(0.01, 100, 64))]
        ]
        timings = measure(contenders, lambda result: "" if result.scores.min() > _LEAST_ACCURACY else "poor", rounds)
        yield Comparison("A sweep of 784-32-10 networks, 5 epochs", timings)

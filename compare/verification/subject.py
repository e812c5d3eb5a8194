"""The user's function, callable at any point without a trace left behind."""

import copy
import inspect
import io
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from compare.errors import BadInput
from compare.verification.errors import users_error
from compare.verification.parameters import Misfit, Parameters
from compare.verification.patience import time_limit
from compare.verification.recording.recorder import Recorder
from compare.verification.recording.tape import FLOAT64_EPS, Tape
from compare.verification.surroundings import Surroundings

_PENALTY = re.compile(r"lam|lmb|reg|decay|penalt|alpha|l[12]$|ridge", re.IGNORECASE)


class Outcome(NamedTuple):
    cost: float
    gradient: np.ndarray  # flat, in float64; zero where a part is a misfit
    misfits: dict[int, Misfit]  # by leaf
    eps: float  # of the coarsest type among the results
    is_jax: bool


class Subject:
    def __init__(self, function: Callable[..., Any], params: Any, args: Sequence[Any], grad: Any) -> None:
        for name, item in [("The first argument", function), ("grad", grad or function)]:
            if not callable(item):
                raise BadInput(f"{name} must be a function, but it is a {type(item).__name__}.")
        self.parameters = Parameters(params)
        self.seconds = 0.0  # the quickest call so far
        self.least_eps = FLOAT64_EPS
        self.last_error: Exception | None = None
        self._patience = 0.0
        self.widened = False
        self.has_separate_gradient = grad is not None
        self._functions, self._args = [function, grad], list(args)
        self._surroundings = Surroundings(self._functions, self._args)
        self._substitutes: dict[int, Any] = {}
        self._shares_parameters = False
        self._changed_args: dict[int, Any] = {}

    @contextmanager
    def session(self) -> Iterator[Outcome]:
        """Make the first call exactly as the user would, prints and warnings included, and settle how to make more."""
        self._surroundings.explore_imports()
        try:
            first = self._first_call()
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), redirect_stdout(io.StringIO()):
                yield first
        finally:
            self._surroundings.restore(everything=True)

    def _first_call(self) -> Outcome:
        try:
            result = self._run(self.parameters.split(self.parameters.point, False), None)
            outcome = self._outcome(*result)
        except BadInput:
            raise
        except (Exception, SystemExit) as error:
            raise users_error(error, "The function") from error
        self._patience = (30 if outcome.is_jax else 2) + 100 * self.seconds  # JAX compiles again for float64
        self._surroundings.learn()
        self._surroundings.restore(everything=False)
        self._surroundings.explore_imports()
        return outcome

    # ---- how the function is called

    def widen(self) -> None:
        """From now on call it in float64, if it runs that way: a float32 run hides small errors in its rounding."""
        narrow = [array for array in self._surroundings.fixed_arrays() if array.dtype.char in "efF"]
        if not narrow and all(leaf.dtype == np.float64 for leaf in self.parameters.leaves):
            return
        self.widened = True
        self._substitutes = {id(array): array.astype(np.promote_types(array.dtype, np.float64)) for array in narrow}
        if self.call(self.parameters.point) is None:
            self.widened, self._substitutes = False, {}

    def find_shared_parameters(self, moved: np.ndarray, cost: float) -> None:
        """A function such as `lambda _: model.loss(X, y)` reads the parameters' arrays by another name."""
        if any(self._surroundings.holds(leaf.original) for leaf in self.parameters.leaves):
            self._shares_parameters = self.cost(moved) == cost

    def has_narrow_inputs(self) -> bool:
        return self.widened or any(isinstance(arg, np.float32 | np.float16) for arg in self._args)

    def find_hidden_precision(self, moved: np.ndarray) -> None:
        """Compiled code may work in float32 and hand its results back as doubles."""
        outcome = self.call(moved)
        for numbers in (np.array([outcome.cost]), outcome.gradient) if outcome else ():
            mantissas = np.frexp(numbers)[0]
            if np.all(mantissas * 2**24 % 1 == 0) and np.any(mantissas * 2**16 % 1):
                self.least_eps = float(np.finfo(np.float32).eps)

    def zero_arguments(self) -> dict[int, str]:
        """Further arguments that are 0 and may switch a term off, by position."""
        try:
            names = list(inspect.signature(self._functions[0]).parameters)[1:]
        except (TypeError, ValueError):
            names = []
        named = {i: names[i] if i < len(names) else f"argument {i + 2}" for i in range(len(self._args))}
        zeros = [i for i, arg in enumerate(self._args) if isinstance(arg, int | float | np.number) and arg == 0]
        return {
            i: named[i]
            for i in zeros
            if isinstance(self._args[i], float | np.floating)
            or (type(self._args[i]) is int and _PENALTY.search(named[i]))
        }

    def has_one_example(self) -> bool:
        arrays = [arg for arg in self._args if isinstance(arg, np.ndarray) and arg.ndim]
        return any(array.ndim == 2 for array in arrays) and all(1 in array.shape[:2] for array in arrays)

    @contextmanager
    def with_arguments(self, changes: dict[int, Any]) -> Iterator[None]:
        self._changed_args = changes
        try:
            yield
        finally:
            self._changed_args = {}

    # ---- calls

    def call(self, x: np.ndarray) -> Outcome | None:
        """The results at another point, or None where the function raises."""
        try:
            with time_limit(self._patience):
                return self._outcome(*self._run(self.parameters.split(x, self.widened), None))
        except Exception as error:
            self.last_error = error
            return None
        finally:
            self.undo_call()

    def cost(self, x: np.ndarray) -> float:
        try:
            with time_limit(self._patience):
                return _as_cost(self._run(self.parameters.split(x, self.widened), None, with_gradient=False)[0])
        except Exception as error:
            self.last_error = error
            return np.nan
        finally:
            self.undo_call()

    def record(self, x: np.ndarray) -> Tape:
        """The tape of a NumPy function. Raises whatever stops the recording."""
        recorder = Recorder(sys._getframe())
        try:
            leaves = [recorder.parameter(leaf) for leaf in self.parameters.split(x, self.widened)]

            def finish(cost: Any) -> Any:  # before a separate gradient function can overwrite it
                recorder.tape.cost = recorder.node_of(cost)

            _, parts = self._run(leaves, recorder.disguise, after_cost=finish)
            recorder.tape.gradient = recorder.node_of(np.concatenate(self._vectors(recorder.numpy, parts)))
            misfits = {i: part for i, part in enumerate(parts) if type(part) is Misfit}
            recorder.tape.misfits = {i: recorder.node_of(misfit.given) for i, misfit in misfits.items()}
            return recorder.tape
        finally:
            recorder.stop()
            self.undo_call()

    def trace(self, x: np.ndarray) -> Tape:
        """The tape of a JAX function."""
        from compare.verification.recording.from_jax import trace

        return trace(self.traced, self.parameters.split(x, self.widened))

    def traced(self, leaves: list[Any], with_gradient: bool = True) -> tuple[Any, ...]:
        """A call on JAX's tracers: the cost, then each leaf's gradient as a vector."""
        import jax.numpy as jnp

        from compare.verification.recording.from_jax import Tracing

        try:
            cost, parts = self._run(leaves, Tracing().disguise, with_gradient)
            return jnp.reshape(cost, ()), *(self._vectors(jnp, parts) if with_gradient else [])
        finally:
            self.undo_call()

    def array_arguments(self) -> dict[int, Any]:
        """The further arguments that are arrays of numbers, by position."""
        kinds = [getattr(getattr(arg, "dtype", None), "kind", "O") for arg in self._args]
        return {i: arg for i, arg in enumerate(self._args) if kinds[i] in "biufc" and hasattr(arg, "__dlpack__")}

    def leaves_traces(self) -> bool:
        """Whether a call changes its arguments or anything else in its reach, random state aside."""
        return self._surroundings.is_changed_by_calls()

    def undo_call(self) -> None:
        self._surroundings.restore(everything=False)

    def _run(
        self, leaves: list[Any], disguise: Any, with_gradient: bool = True, after_cost: Callable[..., Any] | None = None
    ) -> tuple[Any, list[Any]]:
        substitutes = dict(self._substitutes)
        if self._shares_parameters:
            substitutes |= {id(leaf.original): new for leaf, new in zip(self.parameters.leaves, leaves, strict=True)}

        def replace(item: Any) -> Any:
            item = substitutes.get(id(item), item)
            return disguise(item) if disguise else item

        start = time.perf_counter()
        with self._surroundings.replaced(replace if substitutes or disguise else None, disguise is not None):
            function, grad = self._functions
            args = [self._changed_args.get(i, arg) for i, arg in enumerate(self._args)]
            spare = [copy.copy(leaf) for leaf in leaves] if grad and with_gradient else []  # the cost may write to them
            result = function(self.parameters.build(leaves), *args)
            cost, gradient = (result, None) if grad else _as_pair(result)
            if after_cost:
                after_cost(cost)
            if spare:
                # The same draws for both; other state is kept, since a gradient may read what the cost left behind.
                self._surroundings.rewind_randomness()
                gradient = grad(self.parameters.build(spare), *args)
            parts = self.parameters.line_up(gradient) if with_gradient else []
        if not disguise:
            self.seconds = min(self.seconds or np.inf, time.perf_counter() - start)
        return cost, parts

    def _vectors(self, xp: Any, parts: list[Any]) -> list[Any]:
        pairs = zip(self.parameters.leaves, parts, strict=True)
        pieces = [np.zeros(leaf.size) if type(part) is Misfit else xp.asarray(_dense(part)) for leaf, part in pairs]
        return [xp.real(piece).ravel() for piece in pieces]

    def _outcome(self, cost: Any, parts: list[Any]) -> Outcome:
        misfits = {i: part for i, part in enumerate(parts) if type(part) is Misfit}
        for i, part in enumerate(parts):
            if (
                i not in misfits
                and np.iscomplexobj(part)
                and np.abs(np.imag(part)).max(initial=0) > 1e-5 * np.abs(part).max(initial=0)
            ):
                misfits[i] = Misfit("conjugate", "has an imaginary part, but the parameter is real; take its real part")
        arrays = [np.asarray(_dense(part)) for part in (cost, *parts) if type(part) is not Misfit]
        for array in arrays[1:]:
            if array.dtype.kind not in "biufc":
                raise BadInput(f"The gradient must hold numbers, but a part of it is {array!r:.80}.")
        eps = max([self.least_eps, *(float(np.finfo(array.dtype).eps) for array in arrays if array.dtype.kind == "f")])
        return Outcome(
            _as_cost(cost),
            np.concatenate(self._vectors(np, parts), dtype=np.float64),
            misfits,
            eps,
            _uses_jax(cost, parts),
        )


def _dense(part: Any) -> Any:
    return part.toarray() if hasattr(part, "toarray") else part


def _uses_jax(cost: Any, parts: list[Any]) -> bool:
    return "jax" in sys.modules and any(isinstance(item, sys.modules["jax"].Array) for item in (cost, *parts))


def _as_pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) < 2:
        raise BadInput(
            f"The function must return (cost, gradient), but it returned {type(result).__name__} {result!r:.60}. "
            "If the gradient has its own function, pass that as grad= (--grad at the command line)."
        )
    return result[0], result[1]


def _as_cost(cost: Any) -> float:
    array = None if isinstance(cost, tuple | list | dict) else np.asarray(cost)
    if array is None or array.size != 1 or array.dtype.kind not in "iufc":
        what = f"has shape {array.shape}" if array is not None and array.size != 1 else f"is {cost!r:.60}"
        raise BadInput(
            f"The cost must be one number, but it {what}. Return (cost, gradient) in that order and sum over the "
            "examples; for a layer with an array output, use verify_layer."
        )
    value = complex(array.ravel()[0])
    if abs(value.imag) > 1e-6 * abs(value.real):
        raise BadInput(f"The cost must be real, but it is {value}. Return its real part or its squared modulus.")
    return value.real

"""Turns each library call on stand-ins into the real call plus a node on the tape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compare.verification.recording import catalogue
from compare.verification.recording.memory import gather, root_of
from compare.verification.recording.proxy import Proxy, needs_proxy
from compare.verification.recording.rewrites import rewrite_of
from compare.verification.recording.standin import StandIn
from compare.verification.recording.tape import Call, Escape, Node, Slot, flatten, map_nested
from compare.verification.recording.tracker import Tracker, is_array, is_inexact, unwrap


def _is_array_like(item: Any) -> bool:
    """A list that NumPy reads as one array, as in `np.mean(losses)`. JAX does not."""
    if type(item) not in (list, tuple):
        return False
    parts = flatten(item)
    has_values = any(type(part) is StandIn or (type(item) is list and is_inexact(part)) for part in parts)
    numeric = all(isinstance(part, np.ndarray | np.number | float | int | complex) for part in parts)
    return has_values and numeric and len({getattr(part, "shape", ()) for part in parts}) == 1


def _with_slots(call: Call) -> tuple[Call, list[Node]]:
    """A call whose arguments hold nodes, split into a template and its parents."""
    parents: list[Node] = []

    def slot(item: Any) -> Any:
        if type(item) is Call:
            return item._replace(args=map_nested(slot, item.args), kwargs=map_nested(slot, item.kwargs))
        if type(item) is not Node:
            return item
        parents.append(item)
        return Slot(len(parents) - 1)

    return slot(call), parents


class Recorder(Tracker):
    met_pandas = False
    _inside = ""  # the library call in progress

    def operate(self, name: str, function: Callable[..., Any], operands: tuple[Any, Any]) -> Any:
        """A binary operator. Matrices and sparse matrices give some of them another meaning."""
        left, right = values = self.plain(operands)
        are_arrays = np.ndim(left) > 0 and np.ndim(right) > 0 if name == "multiply" else False
        if any(hasattr(value, "toarray") for value in values):
            is_matrix = any(type(value).__name__.endswith("matrix") for value in values)
            is_product = name == "matmul" or (are_arrays and is_matrix)
            return self.call("sparse.matmul" if is_product else f"sparse.{name}", function, operands, {})
        if are_arrays and any(type(value) is np.matrix for value in values):
            return self.numpy.matmul(*map(self.numpy.asmatrix, operands))
        if name == "power" and type(left) is np.matrix:
            return self.numpy.linalg.matrix_power(*operands)
        return self.call(f"numpy.{name}", function, operands, {})

    def call(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.running:
            return function(*self.plain(args), **self.plain(kwargs))
        if self._inside:  # a library is calling back, as `quad` does; it gets plain values
            return function(*self.escape(args, self._inside), **self.escape(kwargs, self._inside))
        rewrite = rewrite_of(name, function)
        if rewrite:
            return rewrite(self, *args, **kwargs)
        args = self._without_pandas(args)
        if isinstance(function, np.ufunc) and len(args) > function.nin:
            args, kwargs = args[: function.nin], kwargs | {"out": args[function.nin :]}
        if kwargs.get("out") is not None:
            return self._call_into(name, function, args, kwargs)
        kwargs = {key: value for key, value in kwargs.items() if not key.startswith("overwrite_")}
        if name.endswith("shuffle"):
            self.escape(args, name)
        self._inside = name
        try:
            result = function(*self.plain(args), **self.plain(kwargs))
        finally:
            self._inside = ""
        self.note_choice(name, args, result)
        if type(result) in (bool, np.bool_):
            self.tape.tests.setdefault(self.site(), set()).add(bool(result))
        if result is None:  # it may have written to an argument
            self.escape((args, kwargs), name)
        if type(result) in (bool, np.bool_, int, str) or result is None:
            return result
        return self._record(name, function, args, kwargs, result)

    def note_choice(self, name: str, args: tuple[Any, ...], result: Any) -> None:
        first = result[0] if type(result) is tuple and result else result
        is_discrete = type(first) in (bool, int) or (
            isinstance(first, np.ndarray | np.generic) and first.dtype.kind in "biu"
        )
        is_choice = catalogue.is_a_step(name) or (is_discrete and not catalogue.tells_a_size(name))
        if is_choice and self.running and any(map(self._may_be_active, flatten(args))):
            self.tape.choices.append(Escape(self.site(), name, len(self.tape.nodes)))

    def _may_be_active(self, item: Any) -> bool:
        """Without making a node for it."""
        if type(item) is not StandIn or not self._is_tracked(item):
            return False
        return item._node is None or item._node.active or bool(item._memory and item._version != item._memory.version)

    def _without_pandas(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Columns that meet the parameters are recorded as arrays. If their index mattered, the cost will show it."""
        is_table = [type(arg).__name__ in ("Series", "DataFrame") for arg in args]
        if not any(is_table) or not any(type(arg) is StandIn and self._is_tracked(arg) for arg in args):
            return args
        self.met_pandas = True
        return tuple(self.disguise(arg.to_numpy()) if table else arg for arg, table in zip(args, is_table, strict=True))

    def _call_into(self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kwargs = dict(kwargs)
        (target,) = flatten(kwargs.pop("out"))
        where = kwargs.pop("where", True) if isinstance(function, np.ufunc) else True
        with np.errstate(all="ignore"):
            result = self.call(name, function, args, kwargs)
        target = self.disguise(target)
        self.write(target, ..., result if where is True else self.numpy.where(where, result, target))
        return target

    def _record(self, name: str, function: Any, args: Any, kwargs: Any, result: Any) -> Any:
        inputs = [item for item in flatten((args, kwargs)) if type(item) is StandIn]
        tracked = any(self._is_tracked(item) for item in inputs)
        from_recipe = any(type(item) is Proxy and item._recipe for item in flatten((args, kwargs)))
        moved = catalogue.moved_arguments(name, args, kwargs)
        is_constant = (
            not (inputs or from_recipe) or catalogue.has_no_derivative(name) or (moved is not None and not tracked)
        )
        if catalogue.draws_randomly(name):
            is_constant = self.tape.has_draws = True
            self.escape((args, kwargs), name)

        def one(value: Any, output: int | None) -> Any:
            if not is_array(value) and not isinstance(value, np.generic | float | complex | int | str | None):
                return self._object(value, None if moved or is_constant else Call(name, function, args, kwargs, output))
            if is_array(value) and id(root_of(value)) in self._memories:
                if value.dtype == root_of(value).dtype and not from_recipe:
                    return self._view(value, inputs)
                value = value.copy() if self._memory_of(value).tracked else np.array(value)
            if is_constant or not is_inexact(value):
                self._note_truncation(value, inputs if moved else [])
                return self.adopt(value, None)
            array = np.asarray(value)
            self.tape.note_precision(array.dtype)
            if moved is None:
                return self.adopt(value, self._arithmetic(Call(name, function, args, kwargs, output), array))
            tags = self._moved_tags(name, function, args, kwargs, moved)
            return self.adopt(value, gather(self.tape, array, tags if output is None else tags[output], self.site()))

        if not isinstance(result, tuple | list):
            return one(result, None)
        parts = [one(value, i) for i, value in enumerate(result)]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)

    def _view(self, value: np.ndarray, inputs: list[StandIn]) -> StandIn:
        for item in inputs:
            if item._value is value:
                return item
        view = StandIn(self, value, self._memory_of(value), None)
        if view._memory.tracked:
            self.node_of(view)  # now, so that it carries this line
        return view

    def _object(self, value: Any, call: Call | None) -> Any:
        """A sparse matrix, a spline or the like. Its making is recorded as a part of each call that uses it."""
        if call is None:
            return self.disguise(value)
        recipe = call._replace(args=map_nested(self._pinned, call.args), kwargs=map_nested(self._pinned, call.kwargs))
        if not any(parent.active for parent in _with_slots(recipe)[1]):
            return self.disguise(value)
        if needs_proxy(value):
            return Proxy(self, value, call.name, recipe)
        self.escape((call.args, call.kwargs), call.name)
        return value

    def _pinned(self, item: Any) -> Any:
        """An argument as it is now: a node for a value, and its recipe for an object that has one."""
        if type(item) is Proxy:
            return item._recipe or item._value
        return self.node_of(item) if type(item) is StandIn or is_array(item) or is_inexact(item) else item

    def _arithmetic(self, call: Call, value: np.ndarray) -> Node | None:
        takes_arrays = not call.name.endswith("multi_dot")
        args = tuple(self.numpy.asarray(arg) if takes_arrays and _is_array_like(arg) else arg for arg in call.args)
        # A replay is in float64 whatever precision was asked for.
        kwargs = {key: item for key, item in call.kwargs.items() if key != "dtype"}
        args, kwargs = map_nested(self._pinned, (args, kwargs))
        call, parents = _with_slots(call._replace(args=args, kwargs=kwargs))
        if value.ndim == 0 and not any(parent.active for parent in parents):
            return None
        return self.tape.add(value, call, parents, self.site())

    def _moved_tags(self, name: str, function: Any, args: Any, kwargs: Any, moved: tuple[int | str, ...]) -> Any:
        if name == "getitem" and args[0]._memory and type(args[0]._value) is np.ndarray:
            return args[0]._memory.shadow(args[0]._value)[self.plain(args[1])]  # not a pass over the whole array
        if (isinstance(function, type) and function is not np.matrix) or name.endswith("astype"):
            return np.asarray(map_nested(self.tags, args[0]))

        def convert(key: int | str, item: Any) -> Any:
            if key in moved:
                return map_nested(self.tags, item)
            is_dtype = key == "dtype" or isinstance(unwrap(item), type | np.dtype)
            return np.int64 if is_dtype else self.plain(item)

        return function(*map(convert, range(len(args)), args), **{k: convert(k, v) for k, v in kwargs.items()})

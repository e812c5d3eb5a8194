"""Turns each library call on stand-ins into the real call plus a node on the tape."""

import operator
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from compare.verification.recording import catalogue
from compare.verification.recording.memory import Memory, gather, root_of, tags_of
from compare.verification.recording.proxy import Proxy, needs_proxy, public_name
from compare.verification.recording.rewrites import rewrite_of
from compare.verification.recording.sites import Sites
from compare.verification.recording.standin import StandIn
from compare.verification.recording.tape import Call, Escape, Node, Slot, Tape, flatten, map_nested

_ARRAYS = (np.ndarray, np.matrix)


def is_array(item: Any) -> bool:
    return (type(item) in _ARRAYS or type(item) is np.memmap) and item.dtype.kind in "biufc"


def _is_inexact(item: Any) -> bool:
    return item.dtype.kind in "fc" if is_array(item) else issubclass(type(item), float | complex | np.inexact)


def _is_array_like(item: Any) -> bool:
    """A list that NumPy reads as one array, as in `np.mean(losses)`. JAX does not."""
    if type(item) not in (list, tuple):
        return False
    parts = flatten(item)
    has_values = any(type(part) is StandIn or (type(item) is list and _is_inexact(part)) for part in parts)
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


def _may_repeat(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    return any(type(part) is list or (is_array(part) and part.dtype.kind in "iu") for part in parts)


def _unwrap(item: Any) -> Any:
    return item._value if type(item) is StandIn or type(item) is Proxy else item


class Recorder:
    def __init__(self, base: FrameType) -> None:
        self.tape = Tape()
        self.running = True
        self._inside = ""  # the library call in progress
        self.site = Sites(base, self.tape.numbers).current
        self._memories: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()
        self._kept: set[Memory] = set()  # arrays that the user may hold without a stand-in
        self._proxies: dict[int, Proxy] = {}
        self.numpy = self.disguise(np)

    def stop(self) -> None:
        self.running = False
        for memory in self._kept:
            if memory.version:  # the user's buffers are about to be put back as they were
                memory.release()
        self._kept.clear()

    # ---- values in and out

    def parameter(self, value: Any) -> StandIn:
        node = self.tape.add(np.array(value), None, (), ())
        self.tape.parameters.append(node)
        self.tape.note_precision(node.value.dtype)
        return self.adopt(value, node)

    def disguise(self, item: Any) -> Any:
        """A stand-in for an array, a proxy for a piece of a library, and anything else as it is."""
        if not self.running or type(item) is StandIn or type(item) is Proxy:
            return item
        if is_array(item):
            memory = self._memory_of(item)
            self._kept.add(memory)
            return StandIn(self, item, memory, None)
        if id(item) not in self._proxies and needs_proxy(item):
            self._proxies[id(item)] = Proxy(self, item, public_name(item))
        return self._proxies.get(id(item), item)

    def adopt(self, value: Any, node: Node | None) -> Any:
        """The stand-in for a new result. Numbers that do not depend on the parameters stay plain."""
        if not is_array(value):
            return StandIn(self, value, None, node) if node and node.active else self.disguise(value)
        memory = self._memory_of(value)
        if node:
            memory.fill(value, node)
            memory.readers.append(node)
        elif value.dtype.kind in "iu":
            memory.origin = self.site()
        return StandIn(self, value, memory, node)

    def plain(self, item: Any) -> Any:
        return map_nested(_unwrap, item)

    def escape(self, item: Any, through: str) -> Any:
        """The plain value, for code that the recording cannot follow."""
        for part in flatten(item) if self.running else []:
            if type(part) is Proxy and part._recipe:
                self.tape.escapes.append(Escape(self.site(), through, len(self.tape.nodes)))
            elif type(part) is StandIn:
                if self._is_tracked(part) and self.node_of(part).active:
                    self.tape.escapes.append(Escape(self.site(), through, len(self.tape.nodes)))
                if part._memory:
                    part._memory.release()
                    self._kept.add(part._memory)
        return self.plain(item)

    def is_operand(self, item: Any) -> bool:
        """False for the user's own classes, whose reflected operators should run instead."""
        known = isinstance(item, np.ndarray | np.generic | int | float | complex | list | tuple | range | Proxy)
        return known or item is None or hasattr(item, "__array__") or hasattr(item, "toarray")

    def node_of(self, item: Any) -> Node:
        """The node that holds this value now; a constant if nothing on the tape went into it."""
        item = self.disguise(item)
        if type(item) is not StandIn:
            return Node(item)
        memory = item._memory
        if memory is not None and (item._node is None or item._version != memory.version):
            value = np.asarray(item._value)
            node = None
            if memory.tracked:
                site = memory.last_write if item._version != memory.version else self.site() or memory.last_write
                node = gather(self.tape, value, memory.shadow(value), site)
            item._node, item._version = node or Node(value), memory.version
            memory.readers.append(item._node)
        return item._node

    def tags(self, item: Any) -> Any:
        """The tags of a value's entries, in its shape."""
        if type(item) is StandIn and self._is_tracked(item):
            node = self.node_of(item)
            tags = tags_of(node) if node.index >= 0 else np.zeros(node.value.shape, np.int64)
        elif isinstance(item, np.ndarray | np.generic | float | complex | int):
            tags = np.zeros(np.shape(_unwrap(item)), np.int64)
        else:
            return item
        value = _unwrap(item)
        if isinstance(value, np.ndarray) and value.ndim > 1 and not value.flags.c_contiguous:
            laid_out = np.empty_like(value, np.int64, subok=False)  # order="K" and "A" depend on the layout
            laid_out[...], tags = tags, laid_out
        return tags.view(np.matrix) if isinstance(value, np.matrix) else tags

    def _is_tracked(self, item: StandIn) -> bool:
        return item._memory is None or item._memory.tracked

    def _memory_of(self, array: np.ndarray) -> Memory:
        root = root_of(array)
        memory = self._memories.get(id(root))
        if memory is None:
            memory = self._memories[id(root)] = Memory(root)
        return memory

    # ---- operations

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
        if type(result) in (bool, np.bool_):
            self.tape.tests.setdefault(self.site(), set()).add(bool(result))
        if result is None:  # it may have written to an argument
            self.escape((args, kwargs), name)
        if type(result) in (bool, np.bool_, int, str) or result is None:
            return result
        return self._record(name, function, args, kwargs, result)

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
            is_constant = True
            self.escape((args, kwargs), name)

        def one(value: Any, output: int | None) -> Any:
            if not is_array(value) and not isinstance(value, np.generic | float | complex | int | str | None):
                return self._object(value, None if moved or is_constant else Call(name, function, args, kwargs, output))
            if is_array(value) and id(root_of(value)) in self._memories:
                if value.dtype == root_of(value).dtype and not from_recipe:
                    return self._view(value, inputs)
                value = value.copy() if self._memory_of(value).tracked else np.array(value)
            if is_constant or not _is_inexact(value):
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
        return self.node_of(item) if type(item) is StandIn or is_array(item) or _is_inexact(item) else item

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
            is_dtype = key == "dtype" or isinstance(_unwrap(item), type | np.dtype)
            return np.int64 if is_dtype else self.plain(item)

        return function(*map(convert, range(len(args)), args), **{k: convert(k, v) for k, v in kwargs.items()})

    def write(self, target: Any, index: Any, new: Any) -> None:
        """`target[index] = new`."""
        index = self.plain(index)
        if not self.running:
            return operator.setitem(_unwrap(target), index, self.plain(new))
        target = self.disguise(target)
        new = self.numpy.asarray(new) if isinstance(new, list | tuple) else self.disguise(new)
        array, memory, node = target._value, target._memory, self.node_of(new)
        is_float = array.dtype.kind in "fc"
        replaces = index is ... and is_float and node.index >= 0 and node.value.shape == array.shape
        memory.release()
        array[index] = _unwrap(new)
        memory.version += 1
        memory.last_write = self.site()
        if replaces and array.size == memory.root.size:
            memory.fill(array, node)
        elif is_float and (node.index >= 0 or memory.tracked):
            shadow = memory.shadow(array).view(type(array))
            shadow[index] = tags_of(node) if node.index >= 0 else 0
            if node.index >= 0 and _may_repeat(index):
                self._note_collisions(array, shadow, index, node)
        if replaces:
            target._node, target._version = node, memory.version
        if node.index >= 0:
            self.tape.note_precision(array.dtype)
        self._note_truncation(array, [new] if type(new) is StandIn else [])

    def _note_collisions(self, array: np.ndarray, shadow: np.ndarray, index: Any, written: Node) -> None:
        """Where an index repeats, only the last value is kept. That gets a node, so that adding up can be tried."""
        kept = np.asarray(shadow[index])
        if kept.shape == written.value.shape and not np.array_equal(kept, tags_of(written)):
            node = gather(self.tape, np.asarray(array[index]), kept, self.site())
            assert node is not None
            shadow[index] = tags_of(node)
            self.tape.collisions.append(node)

    def _note_truncation(self, stored: Any, sources: list[StandIn]) -> None:
        if is_array(stored) and stored.dtype.kind in "iu":
            values = [item._value for item in sources if _is_inexact(item._value) and self._is_tracked(item)]
            if any(np.any(np.real(value) % 1) for value in values):
                self.tape.truncations.append(self.site()[:1] + self._memory_of(stored).origin[:1])

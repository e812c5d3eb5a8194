"""Everything mutable that the user's function can reach: put back after each call, disguised during a recording.

That covers its arguments, closures, `self`, the globals that its code names, sibling modules and random generators.
"""

import builtins
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from compare.verification.recording.memory import root_of
from compare.verification.recording.proxy import home_of, is_library, needs_proxy
from compare.verification.recording.tracker import is_array

_CLOSED = {"jax", "jaxlib", "optax", "torch", "pandas", "matplotlib", "numba", "IPython", "_pytest", "pytest", "rich"}
_ABSENT = object()


class _Holder(NamedTuple):
    """Something with named or numbered places, and what they held at the start."""

    read: Callable[[], dict[Any, Any]]
    put: Callable[[Any, Any], None]
    reset: Callable[[], None]
    start: dict[Any, Any]

    def changed(self) -> bool:
        now = self.read()
        return len(now) != len(self.start) or any(map(operator.is_not, now.values(), self.start.values()))


def _is_open(home: str) -> bool:
    """Whether a module holds the user's code, as opposed to a library's."""
    top = home.partition(".")[0]
    if top in _CLOSED or is_library(home) or (home.startswith("compare.verification") and not home.endswith(".layers")):
        return False
    # The user's own file may be called code.py or statistics.py.
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return top not in sys.stdlib_module_names or bool(file and not file.startswith(sys.base_prefix))


class Surroundings:
    def __init__(self, *roots: Any) -> None:
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()  # that the code found so far mentions
        self._scopes: dict[int, tuple[Any, _Holder, set[str]]] = {}  # modules and classes, and the names looked at
        self._holders: list[_Holder] = []
        self._places: list[tuple[_Holder, Any]] = []  # where an array or a piece of a library sits
        self._arrays: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._tables: list[tuple[Any, Any]] = []  # pandas objects, each with a copy
        self._rewinds: list[Callable[[], None]] = [
            partial(random.setstate, random.getstate()),
            partial(np.random.set_state, np.random.get_state()),
        ]
        self._written: set[int] = set()
        self._after_each_call: list[Callable[[], None]] | None = None
        self._explore(roots)

    def holds(self, array: Any) -> bool:
        return any(holder.start[key] is array for holder, key in self._places)

    def fixed_arrays(self) -> list[np.ndarray]:
        """The arrays in reach that the function was not seen to write to."""
        return [item for item in self._seen.values() if is_array(item) and id(root_of(item)) not in self._written]

    def learn(self) -> None:
        """After the first call: note what it changed, so that later calls pay for putting back only that."""
        self._written = {key for key, (array, backup) in self._arrays.items() if _differs(array, backup)}
        self._after_each_call = [partial(np.copyto, *self._arrays[key]) for key in self._written]
        self._after_each_call += [holder.reset for holder in self._holders if holder.changed()]
        self._after_each_call += [partial(_put_back, *pair) for pair in self._tables if not pair[0].equals(pair[1])]

    def is_changed_by_calls(self) -> bool:
        return bool(self._after_each_call)

    def rewind_randomness(self) -> None:
        for rewind in self._rewinds:
            rewind()

    def restore(self, everything: bool) -> None:
        self.rewind_randomness()
        if everything or self._after_each_call is None:
            for holder in self._holders:
                holder.reset()
            for array, backup in self._arrays.values():
                if _differs(array, backup):
                    np.copyto(array, backup)
            for table, backup in self._tables:
                _put_back(table, backup)
        for undo in self._after_each_call or []:
            undo()

    @contextmanager
    def replaced(self, replace: Callable[[Any], Any] | None, in_libraries: bool = False) -> Iterator[None]:
        """Swap every array in reach for `replace(array)`, and with `in_libraries` NumPy, SciPy and `float` too."""
        touched: list[_Holder] = []
        real_import = builtins.__import__

        def swap() -> None:
            assert replace is not None
            for holder, key in self._places:
                new = _replace_inside(replace, holder.start[key])
                if new is not holder.start[key]:
                    holder.put(key, new)
                    touched.append(holder)
            for scope, holder, _ in self._scopes.values() if in_libraries else []:
                for kind in (float, complex):
                    if type(scope) is dict and kind.__name__ in self._names and kind.__name__ not in scope:
                        holder.put(kind.__name__, replace(kind))
                        touched.append(holder)

        def importing(name: str, scope: Any = None, *args: Any, **kwargs: Any) -> Any:
            module = real_import(name, scope, *args, **kwargs)
            return replace(module) if replace and id(scope) in self._scopes else module

        try:
            if replace:
                swap()
            if in_libraries:  # for an import inside the function
                builtins.__import__ = importing  # type: ignore[assignment]
            yield
        finally:
            builtins.__import__ = real_import
            for holder in {id(holder): holder for holder in touched}.values():
                holder.reset()

    def explore_imports(self) -> None:
        """Take in the user's modules that the function imports only once it runs."""
        self._explore([sys.modules[name] for name in self._names if name in sys.modules and _is_open(name)])

    def _explore(self, roots: Any) -> None:
        pending = list(roots)
        while pending:
            while pending:
                item = pending.pop()
                if type(item) not in (int, float, str, bool, bytes, type(None)) and id(item) not in self._seen:
                    self._seen[id(item)] = item
                    pending += self._visit(item)
            # Of a module or class, only what the code names is in reach: a notebook may hold gigabytes besides.
            for scope, holder, done in list(self._scopes.values()):
                for name in holder.start.keys() - done:
                    if name in self._names or (type(scope) is not dict and name.startswith("__")):
                        done.add(name)
                        pending.append(self._note(holder, name))

    def _visit(self, item: Any) -> list[Any]:
        """Take note of one object, and return those that it leads to."""
        kind = type(item)
        if issubclass(kind, np.ndarray):
            root = root_of(item)
            if root.flags.writeable and root.dtype.kind in "biufc" and id(root) not in self._arrays:
                self._arrays[id(root)] = root, root.copy("K")
        elif issubclass(kind, np.random.Generator):
            self._rewinds.append(partial(setattr, item.bit_generator, "state", item.bit_generator.state))
        elif issubclass(kind, np.random.RandomState):
            self._rewinds.append(partial(item.set_state, item.get_state(legacy=False)))
        elif issubclass(kind, random.Random) and kind is not random.SystemRandom:
            self._rewinds.append(partial(item.setstate, item.getstate()))
        elif "pandas" in sys.modules and isinstance(
            item, sys.modules["pandas"].DataFrame | sys.modules["pandas"].Series
        ):
            self._tables.append((item, item.copy()))
        elif issubclass(kind, tuple):
            return list(item)
        elif issubclass(kind, dict | list):
            return self._hold(_container(item))
        elif issubclass(kind, set | deque):
            self._rewinds.append(partial(_refill, item, list(item)))
            return list(item)
        elif kind is CellType:
            return self._hold(_attributes(item, ["cell_contents"]))
        elif kind is MethodType:
            return [item.__func__, item.__self__]
        elif kind is partial:
            return [item.func, item.args, item.keywords]
        elif kind in (staticmethod, classmethod, property):
            return [getattr(item, name, None) for name in ("__func__", "fget", "fset")]
        elif kind is FunctionType:
            return self._visit_function(item)
        else:
            return self._visit_object(item)
        return []

    def _visit_function(self, function: FunctionType) -> list[Any]:
        inner = [*(function.__closure__ or ()), vars(function)]
        home = function.__globals__.get("__name__") or ""
        if needs_proxy(function):
            return []
        if not _is_open(home):  # a library's decorator, around what may be the user's function
            return [vars(function).get("__wrapped__")]
        self._names |= _names_in(function.__code__)
        self._add_scope(function.__globals__, _container)
        return [*inner, function.__kwdefaults__, *self._hold(_attributes(function, ["__defaults__"]))]

    def _visit_object(self, item: Any) -> list[Any]:
        # A decorator's object takes on the module of the function that it wraps, so ask its type.
        home = home_of(item if isinstance(item, ModuleType | type) else type(item))
        if type(item) is not SimpleNamespace and not _is_open(home):
            own = getattr(item, "__dict__", {})
            if isinstance(item, ModuleType):  # some of a library's functions are recorded line by line
                named = [own[name] for name in self._names & own.keys()] if is_library(home) else []
                return [member for member in named if type(member) in (FunctionType, ModuleType)]
            if home.startswith(("scipy.sparse", "scipy.stats")) and not isinstance(item, type):
                return [own.get(name) for name in ("data", "indices", "indptr", "dist", "_random_state")]
            if "bwd" in own:  # a jax.custom_vjp, whose rule is wrapped while it is traced
                self._hold(_attributes(item, ["bwd"]))
                self._places.append((self._holders[-1], "bwd"))
            return [own.get(name) for name in ("__wrapped__", "pyfunc", "fun", "fwd", "bwd", "jvp")]
        if isinstance(item, ModuleType):
            self._add_scope(vars(item), _container)
            return []
        if isinstance(item, type):
            self._add_scope(item, lambda kind: _attributes(kind, None))
            return list(item.__bases__)
        members = [member for kind in type(item).__mro__ for member in vars(kind).values()]
        slots = [member.__name__ for member in members if type(member) is MemberDescriptorType]
        return [type(item), getattr(item, "__dict__", None), *self._hold(_attributes(item, slots))]

    def _add_scope(self, scope: Any, holder_of: Callable[[Any], _Holder]) -> None:
        if id(scope) not in self._scopes:
            self._seen[id(scope)] = scope
            self._scopes[id(scope)] = scope, holder_of(scope), set()
            self._holders.append(self._scopes[id(scope)][1])

    def _hold(self, holder: _Holder) -> list[Any]:
        self._holders.append(holder)
        return [self._note(holder, key) for key in holder.start]

    def _note(self, holder: _Holder, key: Any) -> Any:
        item = holder.start[key]
        if isinstance(item, tuple | partial) or is_array(item) or needs_proxy(item):
            self._places.append((holder, key))
        return item


def _refill(items: Any, start: list[Any]) -> None:
    if len(items) != len(start) or any(map(operator.is_not, items, start)):
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(start)


def _put_back(table: Any, backup: Any) -> None:
    if not table.equals(backup):
        table.__init__(backup.copy())  # the one public way to replace its columns and index in place


def _differs(array: np.ndarray, backup: np.ndarray) -> bool:
    return not (np.array_equal(array, backup) or np.array_equal(array, backup, equal_nan=True))


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if type(inner) is CodeType))


def _replace_inside(replace: Callable[[Any], Any], item: Any) -> Any:
    """Tuples and partials cannot be changed, so they are rebuilt."""
    if type(item) is partial:
        return partial(
            replace(item.func) if needs_proxy(item.func) else item.func,
            *_replace_inside(replace, item.args),
            **item.keywords,
        )
    if not isinstance(item, tuple):
        return replace(item)
    parts = [
        part if type(part) is FunctionType and not needs_proxy(part) else _replace_inside(replace, part)
        for part in item
    ]
    return item if all(map(operator.is_, parts, item)) else tuple.__new__(type(item), parts)


def _container(items: Any) -> _Holder:
    def read() -> dict[Any, Any]:
        return dict(items.items() if isinstance(items, dict) else enumerate(items))

    start = read()

    def reset() -> None:
        if isinstance(items, list):
            items[:] = start.values()
            return
        for key in items.keys() - start.keys():
            if not isinstance(items[key], ModuleType) or needs_proxy(items[key]):  # a package gains its submodules
                del items[key]
        for key, item in start.items():
            if items.get(key, _ABSENT) is not item:
                items[key] = item

    return _Holder(read, items.__setitem__, reset, start)


def _attributes(owner: Any, names: list[str] | None) -> _Holder:
    """The named attributes of an object, or all of a class's own."""

    def read() -> dict[Any, Any]:
        found = dict(vars(owner)) if names is None else {}
        for name in names or []:
            with suppress(AttributeError, ValueError):  # an empty slot or cell
                found[name] = getattr(owner, name)
        return found

    def put(name: str, item: Any) -> None:
        with suppress(AttributeError, TypeError):  # read-only, so the user's code cannot change it either
            (setattr if names is None else object.__setattr__)(owner, name, item)

    def reset() -> None:
        now = read()
        for name, item in start.items():
            if now.get(name, _ABSENT) is not item:
                put(name, item)

    start = read()
    return _Holder(read, put, reset, start)

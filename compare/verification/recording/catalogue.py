"""How library functions are recorded, by name. Anything not listed here is arithmetic."""

from typing import Any

_FIRST = (0, "a", "arr", "array", "ary", "arrays", "tup", "A", "m", "v", "x", "object", "data")

# These only copy entries around, so the same call on the entries' tags says where each one went. The value lists the
# positions and keywords that carry entries, as opposed to indices and axes.
_MOVES: dict[str, tuple[int | str, ...]] = {
    **dict.fromkeys(
        """array asarray asanyarray ascontiguousarray asfortranarray asarray_chkfinite asmatrix matrix copy astype
        reshape ravel flatten squeeze transpose swapaxes moveaxis expand_dims broadcast_to concatenate concat stack
        hstack vstack dstack column_stack block tile repeat roll flip fliplr flipud rot90 take take_along_axis delete
        diag diagflat diagonal tril triu resize item c_[] r_[] float64 float32 float16 complex128 complex64
        fft.fftshift fft.ifftshift""".split(),  # noqa: SIM905
        _FIRST,
    ),
    "getitem": (0,),
    "builtins.float": (0,),
    "where": (1, 2),
    "select": (1, 2, "choicelist", "default"),
    "choose": (1, "choices"),
    "compress": (1, "a"),
    "extract": (1, "arr"),
    "append": (0, 1, "arr", "values"),
    "insert": (0, 2, "arr", "values"),
    "full": (1, "fill_value"),
    "full_like": (0, 1, "fill_value"),
    "pad": (0, "array", "constant_values"),
    **dict.fromkeys(["atleast_1d", "atleast_2d", "atleast_3d", "meshgrid", "broadcast_arrays"], tuple(range(8))),
    **dict.fromkeys(
        [f"scipy.linalg.{name}" for name in ("toeplitz", "hankel", "circulant", "block_diag")], (*range(32), "c", "r")
    ),
}
_PADDING_THAT_COMPUTES = ("mean", "median", "maximum", "minimum", "linear_ramp")

# The result has no derivative with respect to the arguments.
_STEPS = {"sign", "floor", "ceil", "trunc", "rint", "round", "around", "fix", "floor_divide", "heaviside"}
_FLAT = _STEPS | set(
    """zeros_like ones_like empty_like spacing finfo allclose isclose array2string array_str array_repr
    result_type""".split()  # noqa: SIM905
)

# Solvers that stop at a tolerance, so their results are further from exact than rounding explains.
_ITERATIVE = ("scipy.integrate.quad", "scipy.integrate.solve_", "scipy.integrate.ode", "scipy.optimize.")
_KRYLOV = {"cg", "cgs", "bicg", "bicgstab", "gmres", "lgmres", "minres", "qmr", "lsqr", "lsmr", "eigs", "eigsh", "svds"}


def short_name(name: str) -> str:
    """A NumPy function and the array method of the same name share an entry."""
    return name.removeprefix("numpy.").removeprefix("ndarray.")


def moved_arguments(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[int | str, ...] | None:
    """Which arguments carry entries, or None if this call does more than copy them."""
    if name == "numpy.pad":
        mode = args[2] if len(args) > 2 else kwargs.get("mode")
        if mode in _PADDING_THAT_COMPUTES or kwargs.get("reflect_type") == "odd":
            return None
    return _MOVES.get(short_name(name))


def has_no_derivative(name: str) -> bool:
    return short_name(name) in _FLAT


def is_a_step(name: str) -> bool:
    return short_name(name) in _STEPS


def tells_a_size(name: str) -> bool:
    return short_name(name) in ("size", "shape", "ndim", "isscalar", "iscomplexobj", "isrealobj")


def draws_randomly(name: str) -> bool:
    return name.startswith("numpy.random") or name.endswith(".rvs")


def is_iterative(name: str) -> bool:
    return name.startswith(_ITERATIVE) or (name.startswith("scipy.sparse.linalg") and name.split(".")[-1] in _KRYLOV)

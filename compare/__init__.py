"""Verify a hand-written gradient against autodiff, and benchmark the two."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compare.bench.own.api import Benchmark, benchmark
    from compare.verification.api import assert_gradients, verify, verify_layer
    from compare.verification.errors import BadInput
    from compare.verification.report import Report

__all__ = ["BadInput", "Benchmark", "Report", "assert_gradients", "benchmark", "verify", "verify_layer"]

_HOMES = {
    "BadInput": "verification.errors",
    "Report": "verification.report",
    **dict.fromkeys(["assert_gradients", "verify", "verify_layer"], "verification.api"),
    **dict.fromkeys(["Benchmark", "benchmark"], "bench.own.api"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gradtwin --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'compare' has no attribute {name!r}")
    return getattr(import_module(f"compare.{_HOMES[name]}"), name)

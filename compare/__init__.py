"""Verify a hand-written gradient against autodiff, and benchmark the two."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compare.verification.api import assert_gradients, verify, verify_layer
    from compare.verification.errors import BadInput
    from compare.verification.report import Report

__all__ = ["BadInput", "Report", "assert_gradients", "verify", "verify_layer"]

_HOMES = {"BadInput": "errors", "Report": "report", "assert_gradients": "api", "verify": "api", "verify_layer": "api"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gradtwin --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'compare' has no attribute {name!r}")
    return getattr(import_module(f"compare.verification.{_HOMES[name]}"), name)

"""Verify a hand-written gradient against autodiff, benchmark the two, and train on people's data files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compare.data.encoding.encoder import Encoder
    from compare.data.examples import read_data, read_table
    from compare.data.model_file import load_model, save_model
    from compare.verification.api import assert_gradients, verify, verify_layer
    from compare.verification.errors import BadInput
    from compare.verification.report import Report

__all__ = [
    "BadInput",
    "Encoder",
    "Report",
    "assert_gradients",
    "load_model",
    "read_data",
    "read_table",
    "save_model",
    "verify",
    "verify_layer",
]

_HOMES = {
    "BadInput": "verification.errors",
    "Encoder": "data.encoding.encoder",
    "Report": "verification.report",
    "assert_gradients": "verification.api",
    "load_model": "data.model_file",
    "read_data": "data.examples",
    "read_table": "data.examples",
    "save_model": "data.model_file",
    "verify": "verification.api",
    "verify_layer": "verification.api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gradtwin --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'compare' has no attribute {name!r}")
    return getattr(import_module(f"compare.{_HOMES[name]}"), name)

"""BLAS's threads, for work that brings its own."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    """How many cores the user lets numerical work take."""
    return max([library["num_threads"] for library in _libraries().info()], default=1)


def one_blas_thread() -> AbstractContextManager[Any]:
    return _libraries().limit(limits=1)

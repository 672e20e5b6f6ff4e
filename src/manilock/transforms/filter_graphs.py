"""Freeing FFmpeg's filter graphs, each of which holds threads and about a megabyte."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def frees_filter_graphs(function: Callable[P, T]) -> Callable[P, T]:
    """Collect the newest garbage after each call, since PyAV leaves a graph in a cycle."""

    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        result = function(*arguments, **keywords)
        gc.collect(0)
        return result

    return wrapper

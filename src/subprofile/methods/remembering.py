"""`functools.lru_cache` for functions of arrays."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def remembered(function: Callable[..., T], size: int) -> Callable[..., T]:
    """Keeps the last `size` results. Arrays count as the same if they hold the same."""
    results: OrderedDict[Hashable, T] = OrderedDict()

    def call(*arguments: Any) -> T:
        key = tuple(map(_key, arguments))
        if key not in results:
            results[key] = function(*arguments)
            if len(results) > size:
                results.popitem(last=False)
        results.move_to_end(key)
        return results[key]

    return call


def _key(value: Any) -> Hashable:
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value

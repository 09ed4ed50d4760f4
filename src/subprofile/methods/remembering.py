"""`functools.lru_cache` for methods that take arrays."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakMethod

import numpy as np

T = TypeVar("T")


def remembered(method: Callable[..., T], size: int) -> Callable[..., T]:
    """Keeps the last `size` results. Arrays count as the same if they hold the same."""
    # The method's object holds this function. A cycle would keep both until a rare search for it.
    reference = WeakMethod(method)
    results: OrderedDict[Hashable, T] = OrderedDict()

    def call(*arguments: Any) -> T:
        key = tuple(map(_key, arguments))
        if key not in results:
            function = reference()
            assert function is not None
            results[key] = function(*arguments)
            if len(results) > size:
                results.popitem(last=False)
        results.move_to_end(key)
        return results[key]

    return call


def _key(value: Any) -> Hashable:
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value

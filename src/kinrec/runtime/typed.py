"""Whether a value that came from a file is what its annotation says."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

annotations_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def conforms(value: Any, annotation: Any) -> bool:
    """Containers are looked into, but no other object. A float is finite, and may be whole."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if is_typeddict(annotation):
        keys = annotations_of(annotation)
        whole = type(value) is dict and annotation.__required_keys__ <= value.keys()
        return whole and all(conforms(value[key], keys[key]) for key in keys if key in value)
    if origin is None:
        if annotation is float:
            return isinstance(value, int | float) and abs(value) <= sys.float_info.max
        return annotation is Any or isinstance(value, annotation)
    if type(value) is not origin:
        return False
    if origin is dict:
        return all(conforms(member, parts[1]) for member in value.values())
    if origin is list or parts[-1] is ...:
        return all(conforms(member, parts[0]) for member in value)
    return len(value) == len(parts) and all(map(conforms, value, parts))

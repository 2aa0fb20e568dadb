"""Checks the shapes and types in jaxtyping annotations, on every call that a test makes.

A general type checker would refuse a NumPy array where `jax.Array` is written, which JAX itself allows.
"""

import functools
import inspect
from types import UnionType
from typing import Any, Union, get_args, get_origin

from jaxtyping import AbstractArray


@functools.cache
def any_array(annotation):
    return annotation.dtype[Any, annotation.dim_str]


def check(name, value, annotation):
    for option in get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]:
        is_array = inspect.isclass(option) and issubclass(option, AbstractArray) and hasattr(value, "shape")
        if is_array and not isinstance(value, any_array(option)):
            raise TypeError(f"{name} is {value.dtype}{list(value.shape)}, not {option.__name__}")


def shapes_checked(function):
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments, **named):
        for name, value in signature.bind(*arguments, **named).arguments.items():
            check(name, value, signature.parameters[name].annotation)
        check("The result", result := function(*arguments, **named), signature.return_annotation)
        return result

    return checked

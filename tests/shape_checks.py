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
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    arrays = [option for option in options if inspect.isclass(option) and issubclass(option, AbstractArray)]
    if arrays and hasattr(value, "shape") and not any(isinstance(value, any_array(each)) for each in arrays):
        raise TypeError(f"{name} is {value.dtype}{list(value.shape)}, not {arrays[0].__name__}")


def shapes_checked(function):
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments, **named):
        for name, value in signature.bind(*arguments, **named).arguments.items():
            check(name, value, signature.parameters[name].annotation)
        check("The result", result := function(*arguments, **named), signature.return_annotation)
        return result

    return checked

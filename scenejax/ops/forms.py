"""Which form of an operation is traced: the plain one, or one that computes the same faster on a CPU.

The choice is part of the key of every compiled program, so neither form is ever taken for the other.
"""

from contextlib import AbstractContextManager

import jax

from scenejax.runtime.population import on_accelerator

_FORM = jax.make_user_context("quick")


def plain_forms() -> AbstractContextManager:
    """Inside it, a program is the same on every machine, as suits exporting it."""
    return _FORM("plain")


def training_forms() -> AbstractContextManager:
    """Inside it, operations may have gradients of their own, which rule out forward-mode differentiation."""
    return _FORM("training")


def is_plain() -> bool:
    return _FORM.value == "plain"


def is_training() -> bool:
    return _FORM.value == "training"


def uses_cpu_forms() -> bool:
    return not is_plain() and not on_accelerator()

"""Saying in words how a stored record differs from today's."""

from collections.abc import Iterator
from typing import Any

_TRAINING = "the training images or their labels changed"
_VALIDATION = "the validation images or their labels changed"
_TEST = "the test images or their labels changed"
# Values that mean nothing to a reader, and what a change in each one means.
_DIGESTS = {
    "training images": _TRAINING,
    "validation images": _VALIDATION,
    "digests.train": _TRAINING,
    "digests.validation": _VALIDATION,
    "digests.test": _TEST,
    "digests.model": "the model changed",
}


def setting_changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """A phrase for each setting that differs. Digests are left out."""
    return [
        "the random key changed" if name == "key" else f"{name} was {_shown(old)} and is now {_shown(new)}"
        for name, old, new in _differences(before, now)
        if not _is_digest(name)
    ]


def data_changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """A phrase for each digest that differs."""
    names = [name for name, _, _ in _differences(before, now) if _is_digest(name)]
    return [_DIGESTS[name] for name in names if name in _DIGESTS] or ["the images changed"] * bool(names)


def _is_digest(name: str) -> bool:
    return name in _DIGESTS or name.startswith("digests.")


def _shown(value: Any) -> str:
    return "unset" if value is None else repr(value)


def _differences(before: Any, now: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(now, dict):
        # Settings that only one side knows come from another release, which must still resume.
        for key in (key for key in before if key in now):
            yield from _differences(before[key], now[key], f"{name}.{key}" if name else key)
    elif before != now:
        yield name, before, now

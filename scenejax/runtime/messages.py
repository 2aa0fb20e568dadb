"""Errors as a user should read them."""

from pathlib import Path

from scenejax.runtime.cache import cache_root
from scenejax.runtime.disk import is_disk_full


def in_words(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if not is_disk_full(error):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    place, advice = error.filename or "the output", "Free some space"
    if Path(place).is_relative_to(cache_root()):
        place = f"the cache {cache_root()}"
        advice = "Free some space, run `scenejax cache --clear`, or set SCENEJAX_CACHE to another folder"
    return f"Cannot write {place}, as the disk is full ({error.strerror}). {advice}. Then try again."

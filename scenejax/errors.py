"""The one error that a user can mend, and showing their text safely."""

import re

# Also the marks that reverse the direction of text, and bytes of a file name that are not text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause; entry points print it without a traceback."""


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)

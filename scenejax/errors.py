"""The one error that a user can mend, and showing their text safely."""


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause; entry points print it without a traceback."""


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)

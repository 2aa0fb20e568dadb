"""The one error that a user can mend."""


class InputError(ValueError):
    """Bad data, settings or files. The message names the cause; entry points print it without a traceback."""

"""The one error that users are meant to see."""


class InputError(Exception):
    """Wrong input. The text is one line that names the file, the cause and the way out."""

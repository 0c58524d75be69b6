"""The designer's one error."""


class InputError(ValueError):
    """The input cannot give an answer. The message names the cause and the remedy."""

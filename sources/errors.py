"""The error that a user can fix."""


class InputError(Exception):
    """Bad usage, configuration or input. The message names the thing at fault and the remedy."""

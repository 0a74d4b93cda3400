"""The two failures that users see as one message."""


class InputError(ValueError):
    """Bad input. The message gives the place, the value and the remedy."""


class RunError(RuntimeError):
    """A run that could not finish, such as one with a dead worker or a full disk."""

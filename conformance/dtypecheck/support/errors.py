"""These errors end a command."""


class UsageError(Exception):
    """Bad usage or input ends a command with status 2.

    The message is one sentence, with a suggestion where there is one.
    """


class EmptySelection(UsageError):
    """No case meets all that was asked for."""

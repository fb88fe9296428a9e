"""Errors that end a command."""


class UsageError(Exception):
    """Bad usage or input: exit status 2. The message is one sentence, with a suggestion where there is one."""

"""Errors that end a command."""


class UsageError(Exception):
    """Bad usage or input: exit status 2. One sentence, with a suggestion where there is one."""

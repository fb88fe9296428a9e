"""What a user can turn on or off in a run. None of it changes a verdict."""

from typing import NamedTuple


class Switches(NamedTuple):
    resume: bool = False
    cache: bool = True
    blame: bool = True
    interpret_all: bool = False  # The catalog's answers are not used.
    debug: bool = False  # The backends' prints and their debugger reach the terminal.


DEFAULT_SWITCHES = Switches()

"""Run files: one SQLite file with every verdict and output of a run."""

from ..judging.results import Result, StoredCase
from .reader import Run, open_run
from .records import About, RunBackend

__all__ = ["About", "Result", "Run", "RunBackend", "StoredCase", "open_run"]

"""Run files: one SQLite file with every verdict and output of a run."""

from .reader import Run, open_run
from .records import About, Result, RunBackend, StoredCase

__all__ = ["About", "Result", "Run", "RunBackend", "StoredCase", "open_run"]

"""Reads and writes run files. Each is one SQLite file with every verdict and output of a run."""

from ..judging.results import Result, StoredCase
from .reader import Run, open_run
from .records import RunBackend, RunMetadata

__all__ = ["Result", "Run", "RunBackend", "RunMetadata", "StoredCase", "open_run"]

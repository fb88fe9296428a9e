"""The public way to put one case to one backend; see docs/fuzzing.md."""

from .judging.asking.trial import Trial, try_case

__all__ = ["Trial", "try_case"]

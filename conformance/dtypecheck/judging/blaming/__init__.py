"""Experiments on a failing case: which of its nodes fail by themselves, and what the failure needs."""

from .blamer import blamed

__all__ = ["blamed"]

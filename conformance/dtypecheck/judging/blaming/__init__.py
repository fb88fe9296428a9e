"""Experiments on a failing case: which of its nodes fail by themselves, and what the failure needs."""

from .blamer import Blamer

__all__ = ["Blamer"]

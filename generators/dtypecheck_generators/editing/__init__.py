"""Builds and edits cases."""

from .editor import REJECTIONS, Arrival, CaseEditor, UnknownType

__all__ = ["REJECTIONS", "Arrival", "CaseEditor", "UnknownType"]

"""A case under construction or edit."""

from .editor import REJECTIONS, Arrival, CaseEditor, UnknownType

__all__ = ["REJECTIONS", "Arrival", "CaseEditor", "UnknownType"]

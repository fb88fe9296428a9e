"""Defines the errors that say why a model could not be evaluated."""

from typing import Self


class ModelError(ValueError):
    """The model or its inputs are at fault. The message is one sentence for the user."""

    problem = ""  # For an error at a node, this is the message without the node.

    @classmethod
    def at(cls, node: object, problem: str) -> Self:
        error = cls(f"At {node}: {problem}")
        error.problem = problem
        return error


class InvalidModel(ModelError):
    """The model breaks a rule of the spec."""


class TypeConflict(InvalidModel):
    """A node breaks a type constraint of its schema."""


class InvalidInput(ModelError):
    """The values given have no result: a missing input, an index out of range, an impossible shape."""


class TooLarge(ModelError):
    """The model asks for more than a stated limit."""


class Unsupported(NotImplementedError):
    """The model may be valid, but uses something that is not implemented."""

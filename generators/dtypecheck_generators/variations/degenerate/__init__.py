"""Takes each node of a case to the degenerate forms that its schema allows. Each module has one kind."""

from . import attribute_values, constants, indices, lists, operand_counts, ports

__all__ = ["attribute_values", "constants", "indices", "lists", "operand_counts", "ports"]

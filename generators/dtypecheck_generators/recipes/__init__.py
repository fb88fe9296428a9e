"""Describes one node: its forms, its operands, and the model that they make."""

"""Evaluates a large model on the interpreter, a few nodes at a time and in bounded memory."""

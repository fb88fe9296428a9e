"""Checks the model that a rewriter returns, and runs it with the interpreter."""

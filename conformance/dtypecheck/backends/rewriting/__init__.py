"""What becomes of the model that a rewriter returns: it is checked, and run by the interpreter."""

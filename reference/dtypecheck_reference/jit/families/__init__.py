"""One lowering for each operator, in modules by operator family."""

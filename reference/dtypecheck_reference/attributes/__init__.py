"""Reads the attributes that hold whole structures, for both the interpreter and the JIT."""

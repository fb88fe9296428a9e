"""Readers of the attributes that hold whole structures. The interpreter and the JIT share them."""

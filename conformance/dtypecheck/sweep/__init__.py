"""Puts every input of one element-wise operator through one backend."""

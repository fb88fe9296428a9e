"""Turns scalar expressions into machine code, and runs it."""

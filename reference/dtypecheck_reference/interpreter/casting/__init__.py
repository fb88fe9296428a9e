"""Converts between element types, as Cast and the quantizing operators define it."""

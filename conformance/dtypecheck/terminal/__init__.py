"""Formats what the commands print."""

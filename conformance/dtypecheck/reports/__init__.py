"""Writes runs as an HTML page, a Markdown summary, JUnit XML and a support matrix."""

"""From a failing case to a bug report: shrinking it, and writing a script that stands alone."""

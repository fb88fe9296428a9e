"""Turns a failing case into a bug report, with a reduced model and a script that stands alone."""

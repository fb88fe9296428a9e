"""Sorts cases into the cells of operators by dtypes, which the tables and the score share."""

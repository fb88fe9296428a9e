"""Gives each operator's forms as functions of their extents, which the ops suite grows in turn."""

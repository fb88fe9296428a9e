"""Reads a user's model and inputs from files, and generates the inputs that are not given."""

"""Builds allowances from other allowances, whatever the operator."""

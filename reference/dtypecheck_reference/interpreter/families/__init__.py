"""Holds the operators, by family. Every module here is imported when the first operator is looked up."""

"""Implements `dtypecheck fuzz`, which puts drawn cases to backends, and reports and keeps each fault once."""

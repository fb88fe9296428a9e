"""Installs a release of a runtime into an environment of its own."""

"""Maintainers choose and write the catalog's rows with this package. No run imports it."""

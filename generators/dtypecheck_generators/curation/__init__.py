"""How maintainers choose the catalog's rows, and the command that writes them. No run imports it."""

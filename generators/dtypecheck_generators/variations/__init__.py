"""Functions from any case to its neighbours. Each module here registers its own; see `declaring`."""

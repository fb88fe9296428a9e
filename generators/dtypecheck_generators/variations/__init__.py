"""Takes any case to its neighbours. A module here registers its variations with `declaring.variation`."""

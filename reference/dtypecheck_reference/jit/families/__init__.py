"""Each module holds the lowerings of one operator family."""

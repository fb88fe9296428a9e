"""Each module holds formulas that several operator families use."""

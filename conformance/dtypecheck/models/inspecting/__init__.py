"""`inspect` reports what can be said of a model for which no inputs are given."""

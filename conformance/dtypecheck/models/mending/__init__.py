"""`mend` rewrites a model, and shows that the new one computes what the old one did."""

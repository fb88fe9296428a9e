"""Writing the model that a user needs, and showing that it computes what the old one did."""

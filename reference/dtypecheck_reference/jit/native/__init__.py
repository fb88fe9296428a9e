"""From scalar expressions to running machine code."""

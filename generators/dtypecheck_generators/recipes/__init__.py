"""How one node is described: its forms, its operands, and the model that they make."""

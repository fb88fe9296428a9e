"""`dtypecheck fuzz`: drawn cases put to backends, with each fault reported and kept once."""

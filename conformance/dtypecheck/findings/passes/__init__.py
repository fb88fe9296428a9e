"""The passes of the reducer. Each offers simpler forms of a case, of which those with the fault are kept."""

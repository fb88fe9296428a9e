"""Files, text and errors: what every other part may use."""

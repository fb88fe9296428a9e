"""Every other part may use these helpers for files, text and errors."""

"""Reports what `check` and `compare` found to a CI job, to pytest, and as a page."""

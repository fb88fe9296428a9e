"""One case on one backend, to one result: grading, verdicts and causes."""

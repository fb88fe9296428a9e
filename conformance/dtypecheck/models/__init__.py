"""The commands that take a user's model: `check`, `inspect` and `mend`, and the code that they share."""

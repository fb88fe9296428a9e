"""Short graphs, by where they come from. Every module here is imported when the graphs suite is."""

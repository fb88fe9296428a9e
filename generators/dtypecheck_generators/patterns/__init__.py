"""Short graphs, in one module for each subject. The graphs suite imports every module here."""

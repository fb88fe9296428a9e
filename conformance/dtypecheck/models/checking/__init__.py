"""`check` judges backends on a user's model: node by node, in short windows and as a whole."""

"""Each subject has its short graphs in one module. The graphs suite imports every module here."""

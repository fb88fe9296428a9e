"""Each operator family has its recipes in one module. All are imported when the first recipe is looked up."""

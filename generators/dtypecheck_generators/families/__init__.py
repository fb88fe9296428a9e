"""Recipes, by operator family. Every module here is imported when the first recipe is looked up."""

"""Holds the classes of values, the limits of each dtype, and draws that are the same on every platform."""

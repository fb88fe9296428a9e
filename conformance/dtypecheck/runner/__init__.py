"""Taking a selection of cases through backends and into a run file."""

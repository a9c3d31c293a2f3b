"""Studies that have yet to be run."""

"""The state of a set of rows, its merge, and the statistics that follow from it."""

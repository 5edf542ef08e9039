"""Arrays on a GPU."""

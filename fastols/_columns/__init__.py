"""Users' objects to columns: one reader for each kind."""

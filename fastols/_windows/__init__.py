"""Moving fits: one for each row."""

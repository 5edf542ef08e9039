"""Key columns to one integer code for each row."""

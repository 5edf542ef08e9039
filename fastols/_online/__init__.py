"""`Online`: moving fits that take one row at a time."""

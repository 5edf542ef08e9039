"""Robust standard errors, from a second pass over the rows."""

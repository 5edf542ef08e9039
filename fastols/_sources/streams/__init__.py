"""Rows that arrive in batches."""

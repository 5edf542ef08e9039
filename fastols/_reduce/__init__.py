"""Rows in memory to states."""

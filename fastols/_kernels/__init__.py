"""Compiled loops. They know nothing of dataframes, files or threads."""

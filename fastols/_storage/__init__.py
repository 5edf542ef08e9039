"""Saved states and pickles."""

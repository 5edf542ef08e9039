"""Rows of several predictors to states."""

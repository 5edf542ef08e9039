"""Parquet, CSV and Arrow files."""

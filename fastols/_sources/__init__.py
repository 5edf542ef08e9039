"""The places where rows live."""

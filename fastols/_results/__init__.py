"""States, and what users read from them."""

"""`fastols warm`: every kernel compiled into the cache ahead of its first use."""

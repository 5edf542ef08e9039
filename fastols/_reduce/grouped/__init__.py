"""One series of grouped rows to states. `strategies` chooses how."""

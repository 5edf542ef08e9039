"""Tables of states, with their keys and what they stand for."""

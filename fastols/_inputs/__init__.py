"""Users' objects, turned into plain columns without copying them."""

"""A yes/no question about one item at a time."""

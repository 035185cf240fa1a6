"""Plans as people write them, and the order that they impose."""

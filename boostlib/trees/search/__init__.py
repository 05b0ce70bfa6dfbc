"""The split searches. They add up the same integers in different ways, and all find the same splits. Chapter 12."""

"""The split searches. They move the same sums in different ways, and all find the same splits. Chapter 12."""

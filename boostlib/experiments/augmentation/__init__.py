"""Boosters that learn from more rows, or better features, than they are given. Chapter 15."""

"""Turning a column's text into numbers, dates or categories. Nothing here opens a file: `boostlib.io` does."""

"""Notebooks as files: executing them, refreshing the chapters, and checking their conventions."""

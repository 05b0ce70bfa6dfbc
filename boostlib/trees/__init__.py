"""The tree, and the one grower. Start at `grower.py`."""

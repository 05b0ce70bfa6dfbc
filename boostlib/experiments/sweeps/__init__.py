"""`boostlib sweep`: running every setting of a grid or a search, and ranking them."""

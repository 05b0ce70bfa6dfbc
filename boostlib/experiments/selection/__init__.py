"""`boostlib run` on a table: choosing a model, and saying how good it is."""

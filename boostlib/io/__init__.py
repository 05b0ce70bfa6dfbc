"""Reading tables from files, and writing CSV. Fitting and predicting never import this package."""

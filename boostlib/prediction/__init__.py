"""Many trees at once: a `Forest`, and the `Predictor` that it builds."""

"""The experiments: splits, fits, held-out predictions and their statistics."""

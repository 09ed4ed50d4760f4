"""The portable model: fit, save, load and predict."""

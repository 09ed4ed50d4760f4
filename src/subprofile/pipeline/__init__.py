"""Stages, their files, and tracking: the only layer that knows MLflow."""

"""Figures and offline pages, drawn from saved results."""

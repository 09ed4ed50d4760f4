"""From the files that a hospital has to checked arrays."""

"""FDG-PET classification studies across hospitals."""

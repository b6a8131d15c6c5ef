"""Attacks and faults: as users write them, and as the compiled step takes them."""

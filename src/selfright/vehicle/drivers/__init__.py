"""The ways to run the guard: over a whole log, one sample at a time, or packed for a live link."""

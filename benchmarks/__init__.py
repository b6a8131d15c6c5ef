"""Scenarios and their scoring. Each module with a `run(shared, seed, quick)` is one benchmark."""

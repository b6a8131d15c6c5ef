"""Which change of a parameter did harm. Shared by `check`, `watch` and `vet`."""

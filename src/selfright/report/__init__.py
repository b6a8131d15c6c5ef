"""Shows what a check found: in the terminal, and as pages that open with no network."""

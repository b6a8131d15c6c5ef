"""How often the command and its workers look for garbage."""

# At Python's 700, a fifth of the start-up goes into looking for garbage among the libraries being imported.
COLLECT_AFTER_OBJECTS = 50_000

"""`selfright demo`, for each kind of machine."""

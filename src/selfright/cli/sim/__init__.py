"""`selfright sim`, for each kind of machine."""

"""A vehicle's readings as the guard's samples, ten a second."""

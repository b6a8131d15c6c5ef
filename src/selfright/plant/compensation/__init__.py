"""Takes the false part out of a blamed reading."""

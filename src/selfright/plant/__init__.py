"""Guards a plant: learns how its tags follow each other, and says which one stops doing so."""

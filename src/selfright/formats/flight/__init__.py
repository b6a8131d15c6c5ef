"""What the readers of all flight logs share."""

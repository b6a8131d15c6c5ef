"""Guards a live plant: polls it, checks each poll, and with `--act` corrects its readings."""

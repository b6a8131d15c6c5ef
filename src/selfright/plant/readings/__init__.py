"""What happens to readings before a twin sees them: pacing, and leaving out numbers that are no readings."""

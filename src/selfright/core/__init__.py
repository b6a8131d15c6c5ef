"""What every part shares: recordings, findings, evidence and model files."""

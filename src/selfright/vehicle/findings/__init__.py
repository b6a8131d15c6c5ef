"""The guard's verdicts as findings, with their words and plots."""

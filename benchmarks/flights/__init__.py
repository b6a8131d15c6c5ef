"""What `check` finds in real flights and real firmware, the smallest faults it catches, and how fast it is."""

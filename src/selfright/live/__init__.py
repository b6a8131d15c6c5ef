"""Guards that watch a machine as it runs, and what they show of it meanwhile."""

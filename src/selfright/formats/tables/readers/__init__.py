"""From a file or a data frame to batches of named columns."""

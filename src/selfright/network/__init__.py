"""Guards a network: learns its baseline and its known attacks, and reports the connections that stand out."""

"""Guards a network: learns its habits and its known attacks, and reports the connections that stand out."""

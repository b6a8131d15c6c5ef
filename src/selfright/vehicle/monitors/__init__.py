"""The other tests inside the guard's compiled step, and the arbitration between them all."""

"""Guarding a plant that there is no model of."""

"""Scored rows as findings, with their words."""

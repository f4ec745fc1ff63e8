"""Comparing a submission with its batch, and storing it."""

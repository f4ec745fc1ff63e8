"""Queries that only read: results, audio, and what the monitor shows."""

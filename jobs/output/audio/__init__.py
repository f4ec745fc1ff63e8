"""Turning stored samples into the bytes of an audio file."""

"""Encoding the recording that a cloned voice imitates."""

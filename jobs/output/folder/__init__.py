"""Keeping an export folder current, without harming the files that are not ours."""

"""Measuring how loud audio is, and bringing it to a target."""

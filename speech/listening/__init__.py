"""Listening to a clip: a CTC recogniser, and a score for how well what it hears fits the text."""

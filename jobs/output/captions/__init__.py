"""Captions: sentences cut to what a screen holds, for SRT and WebVTT."""

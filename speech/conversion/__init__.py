"""Turning a voice's decoder into a step graph, and that into an engine for the NPU."""

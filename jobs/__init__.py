"""The producer's side: reading inputs, preparing text, submitting, watching and exporting."""

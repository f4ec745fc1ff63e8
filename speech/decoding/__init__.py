"""From frames to samples: the decode functions, the steps that they run, and SNR."""

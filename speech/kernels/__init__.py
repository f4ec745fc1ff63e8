"""Fused convolution kernels for the CPU, which Piper's and Kokoro's decoders run on.

A tensor is float32 rows of [time, channels]. A convolution takes a cache-sized chunk of them
through every step, from the activation to a norm's statistics, before it starts on the next.
"""

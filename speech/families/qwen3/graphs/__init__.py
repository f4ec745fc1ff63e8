"""Writing Qwen3-TTS's ONNX graphs from a checkpoint's tensors."""

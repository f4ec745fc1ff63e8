"""Reading and writing Piper's ONNX graphs. A slot runs this only in a child process."""

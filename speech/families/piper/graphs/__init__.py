"""Reading and writing Piper's ONNX graphs. A slot runs this apart, and never imports it."""

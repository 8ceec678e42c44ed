"""Small TFLite and ONNX models that the tests make, and the runtimes that judge them."""

"""Turns trained nets into ONNX files, and ONNX files into TensorRT engines."""

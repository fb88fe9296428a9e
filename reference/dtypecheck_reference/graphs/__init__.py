"""Reading, walking, editing and cutting ONNX graphs."""

"""These backends have no worker, and are asked through ONNX test folders."""

"""Pretrained models as ONNX graphs: fetching, building and running them."""

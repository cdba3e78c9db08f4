"""Pretrained ONNX networks: finding one, reading which front end it needs, and running it."""

# Embeddings from a pretrained network, compared by cosine. It needs the `onnx` extra. The front end
# is the one that the network's metadata names. See docs/networks.md.
family: onnx

onnx: # WeSpeaker's ResNet34 for VoxCeleb (CC BY 4.0), downloaded on first use.
  model: Wespeaker/wespeaker-voxceleb-resnet34-LM # Or a local file.
  file: voxceleb_resnet34_LM.onnx
backend:
  centre: true # On the training vectors' mean, if there are any.
  scoring: cosine

# I-vectors with PLDA, at the sizes of Kaldi's VoxCeleb recipe scaled to a few hours of speech:
# 72 values a frame, 512 Gaussians and rank 200. See docs/subspaces.md.
family: ivector

features: # Log energy and 23 cepstra, at 16 kHz.
  types: [energy, mfcc]
  snip_edges: false
  num_filters: 30
  high_freq: 7600
  num_ceps: 23
vad: {method: kaldi, kaldi_threshold: 5.5, kaldi_mean_scale: 0.5}
postprocess: # Deltas and double deltas, less the mean of the 3 s around each frame.
  deltas: 2
  delta_window: 3
  normalise: mean
  norm_window: 300
  normalise_over: all

ubm:
  num_gauss: 512
  iterations: 0 # Its start, EM on samples of the frames, is enough for i-vectors.
ivector:
  rank: 200
  iterations: 1 # After a start from principal directions; a large corpus repays 5.
backend:
  lda_dim: null # With thousands of training speakers, try 150 with wccn.
  wccn: false
  scoring: plda # Or cosine.

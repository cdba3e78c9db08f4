# I-vectors at the sizes of Kaldi's VoxCeleb recipe, for all 340 hours of the development part.
extends: ivector

ubm:
  num_gauss: null  # 2048, or fewer if the data is too small for that.
  max_gauss: 2048
  iterations: 2
  share: 0.1
ivector:
  rank: 400
  iterations: 5
backend:
  lda_dim: 200

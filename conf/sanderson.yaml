# Sanderson (2002), "Speech Processing & Text-Independent Automatic Person Verification": one small
# GMM for each client, scored against a cohort. These are the paper's plain MFCC features; for
#   CMS     set postprocess.normalise to mean,
#   deltas  set postprocess.deltas to 1,
#   MACV    add macv to features.types.
family: cohort_gmm

features:  # Eqs. 1-9.
  types: [mfcc]
  sample_rate: 8000
  frame_length_ms: 20
  frame_shift_ms: 10
  remove_dc: false
  preemphasis: 0
  window: hamming
  fft_size: 2048
  filter_edges:  # Hz: the 17 centres, between the first filter's foot and the last one's.
    [200, 300, 400, 500, 600, 700, 800, 900, 1000, 1149, 1320, 1516, 1741, 2000, 2297, 2639, 3031,
     3482, 4000]
  num_ceps: 16
  dct: mean  # Scaled by 1/17.
  lifter: 0

vad:  # Eqs. 41-42.
  method: parametric
  noise_frames: 10

postprocess:  # Eqs. 23-27.
  normalise: none
  normalise_over: all
  normalise_deltas: false
  no_normalise: [macv]
  deltas: 0
  delta_edges: repeat
  no_deltas: [macv]

gmm:  # Eqs. 29-32.
  num_gauss: 8
  iterations: 10  # Of EM, after k-means.

cohort:  # Eqs. 33-38.
  size: 10        # Five close and five far,
  candidates: 20  # spread out among the 20 closest and the 20 farthest.

norm:
  method: none

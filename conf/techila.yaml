# García Perera, Aceves López and Nolazco Flores (2011), "Speaker Verification in Different Database
# Scenarios": system 2, a GMM-UBM on 49 values. For system 1's 33, set postprocess.deltas to 1.
family: gmm_ubm

features:
  types: [mfcc, energy]  # 16 cepstra and log energy.
  sample_rate: 8000
  frame_length_ms: 25
  frame_shift_ms: 10
  preemphasis: 0.97
  window: hamming
  num_filters: 24
  num_ceps: 16
  lifter: 0

vad:
  method: gmm  # Frame removal by three Gaussians on log energy (eq. 3).
  alpha: 1.0

postprocess:
  deltas: 2
  no_deltas: [energy]
  normalise: warp
  norm_window: 301  # Frames: 3 s.
  normalise_over: all      # The paper warps first, and then removes frames.
  normalise_deltas: false  # It warps the cepstra.

ubm:
  per_gender: true  # One pooled UBM if the background has no spk2gender.
  num_gauss: null   # The paper's 512, or fewer if the data is too small for that.
  max_gauss: 512
  iterations: 5     # At most; the paper's EM converged in 3 to 5.
  share: 1.0        # For NIST SRE the paper draws a fresh 0.25 each iteration.

map:
  adapt: [means]
  relevance: 16

scoring:
  top_n: 5  # null evaluates every Gaussian.

norm:
  method: none

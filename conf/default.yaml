# The default: supervector subsystems in three bands, of which a trial uses the widest that both of
# its sides really have. Each band pairs a subsystem that keeps the long-term spectrum with one
# that removes the channel. See docs/default-system.md.
family: supervector

features: # All bands share this framing, and so one spectrum.
  types: [mfcc, pitch]
  keep_c0: true
  window: hamming
  frame_length_ms: 32
  frame_shift_ms: 20
vad:
  method: energy
  min_frames: 5
  padding_ms: 300 # Breaths and short pauses help; longer ones describe the room.
postprocess:
  normalise: none # The family removes an offset itself, better than a mean would.
ubm:
  max_gauss: 128
  iterations: 1
supervector:
  frames_per_gauss: 500
  train_frames: 200000
  rank: 100
  relevance: 1
  weight_power: 0.25
  half_precision: true
norm:
  method: as
  cohort_size: 300

subsystems:
  wide_plain:
    features: &wide {high_freq: 7000, num_filters: 60, num_ceps: 31}
    postprocess: &static {deltas: 0}
    supervector: # The UBM sorts frames by 16 cepstra and the pitch; finer detail is the speaker's.
      offset_dims: 1
      ubm_columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, -2, -1]
  wide_compensated:
    features: *wide
    band: {weight: 0.6}
    postprocess: &dynamic {leave_out: [pitch], deltas: 1, delta_window: 1}
    supervector: # 20 cepstra and the deltas of four.
      ubm_columns:
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 32, 33, 34, 35]
  middle_plain: # For audio from low-rate coders, or sampled at 11 or 12 kHz.
    features: &middle {high_freq: 5600, num_filters: 48, num_ceps: 26}
    band: &fallback {only_fallback: true}
    postprocess: *static
    norm: &smaller {cohort_size: 200}
    supervector:
      offset_dims: 1
      ubm_columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, -2, -1]
  middle_compensated:
    features: *middle
    band: {only_fallback: true, weight: 0.6}
    postprocess: *dynamic
    norm: *smaller
    ubm: {max_gauss: 64}
    supervector:
      ubm_columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 27, 28, 29, 30]
  narrow_plain: # For telephone audio, and anything narrower.
    features: &narrow {low_freq: 280, high_freq: 3400, num_filters: 32, num_ceps: 20}
    band: *fallback
    postprocess: *static
    norm: *smaller
    supervector:
      offset_dims: 1
      ubm_columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -2, -1]
  narrow_compensated: # Lines and handsets differ, so it weighs more here, and keeps the pitch.
    features: *narrow
    band: {only_fallback: true, weight: 0.8}
    postprocess: {deltas: 1, delta_window: 1}
    norm: *smaller
    supervector:
      offset_dims: 21
      ubm_columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 23, 24, 25, 26]

protocol:
  max_train_recordings: 4000 # This bounds the time and memory of training.
calibration:
  fusion: equal
  folds: 2
  copies: [{low_freq: 300, high_freq: 3400}] # The tests again, as through a telephone.

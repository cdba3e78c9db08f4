# Seeded noise on the test side only. `--set test_distortion.noise=...` picks another kind.
title: EER of each feature set in noise
label: SNR (dB)
set:
  test_distortion.noise: white
  compress_features: true  # There are 33 versions of the tests.
  features.types: [mfcc, macv, ssc, zcpa]  # Computed once for all series, at each SNR.
vary:
  test_distortion.snr_db:
    {clean: null, 28: 28, 24: 24, 20: 20, 16: 16, 12: 12, 8: 8, 4: 4, 0: 0, -4: -4, -8: -8}
series:
  MFCC: {postprocess: {use: [mfcc], normalise: none, deltas: 0}}
  CMS: {postprocess: {use: [mfcc], normalise: mean, deltas: 0}}
  MACV: {postprocess: {use: [macv], normalise: none, deltas: 0}}
  MFCC+delta: {postprocess: {use: [mfcc], normalise: none, deltas: 1}}
  MFCC+delta+MACV: {postprocess: {use: [mfcc, macv], normalise: none, deltas: 1}}
  CMS+delta: {postprocess: {use: [mfcc], normalise: mean, deltas: 1}}
  CMS+delta+MACV: {postprocess: {use: [mfcc, macv], normalise: mean, deltas: 1}}
  # The paper's future work.
  SSC: {postprocess: {use: [ssc], normalise: none, deltas: 0}}
  ZCPA: {postprocess: {use: [zcpa], normalise: none, deltas: 0}}
plots:
  figure5: [MFCC, CMS, MACV]
  figure6: [MFCC, MFCC+delta, MFCC+delta+MACV]
  figure7: [CMS, CMS+delta, CMS+delta+MACV]
  further_features: [MFCC, CMS, SSC, ZCPA]

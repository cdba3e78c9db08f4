# Inter-session variability modelling: MAP adaptation beside a subspace that takes up the session,
# with linear scoring. See docs/subspaces.md.
family: isv

features: {types: [energy, mfcc], num_filters: 30, high_freq: 7600, num_ceps: 23}
vad: {method: energy}
postprocess: {deltas: 1, normalise: mean}

ubm:
  max_gauss: 256 # Fewer if the data is too small for that.
isv:
  session_rank: 40 # Learnt from the training speakers who have several recordings.
  relevance: 4
norm:
  method: s # Linear scores of different models and tests are not on one scale.

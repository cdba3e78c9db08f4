# Joint factor analysis: subspaces for the speaker and the session, and MAP adaptation for the
# rest, with linear scoring. See docs/subspaces.md.
family: jfa

features: {types: [energy, mfcc], num_filters: 30, high_freq: 7600, num_ceps: 23}
vad: {method: energy}
postprocess: {deltas: 1, normalise: mean}

ubm:
  max_gauss: 256 # Fewer if the data is too small for that.
jfa:
  speaker_rank: 100 # At most the number of training speakers.
  session_rank: 40 # Learnt from the training speakers who have several recordings.
  relevance: 4
norm:
  method: s # Linear scores of different models and tests are not on one scale.

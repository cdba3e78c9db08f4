# Speaker vectors that another tool made. The corpus is a Kaldi data directory with utt2spk and
# xvector.scp, ivector.scp or feats.scp, and no wav.scp. See docs/subspaces.md.
family: embedding

# Each vector is one frame, which must reach the back end as it is.
vad: {method: none}
postprocess: {deltas: 0, normalise: none}

backend:
  centre: true # On the training vectors' mean, if there are any.
  lda_dim: null # For Kaldi's x-vector recipes: 150 or 200, with wccn and plda.
  wccn: false
  scoring: cosine

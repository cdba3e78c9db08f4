# The paper proposes fewer Gaussians as the remedy for MOBIO's short recordings.
title: The size of the UBM, for both systems
label: Gaussians
vary:
  ubm.num_gauss: [16, 32, 64, 128, 256, 512]
series:
  System 1: {postprocess.deltas: 1, max_enrol_files: 1}
  System 2: {postprocess.deltas: 2, max_enrol_files: null}
metrics: [eer_gender_mean, hter]

# The paper's SRE 2010 system: 49 values a frame, and a UBM of 512 Gaussians for each gender.
extends: techila

vad:
  drop_rival: false  # If true, frames that the interviewer's channel dominates are dropped.

ubm:
  share: 0.25  # Each iteration draws a fresh quarter of SRE 2004.

report:  # NIST's costs of 2010, then those of earlier years.
  p_target: 0.001
  other_operating_points: [{p_target: 0.01, c_miss: 10, c_fa: 1}]

# The paper's first experiment at its chosen size: MFCC and 8 Gaussians.
extends: sanderson

gmm:
  pool_speakers: 2000  # Each client's cohort is chosen among all the other clients.

calibration:
  method: none  # The background is the clients themselves, so nothing is left to calibrate on.

# The paper's system 2: 49 values a frame, and models from all enrolment files.
extends: techila

report:
  threshold_scope: gender  # The HTER's threshold is each gender's EER point on the development set.

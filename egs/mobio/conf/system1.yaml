# The paper's system 1: 33 values a frame, and models from one enrolment file.
extends: system2

postprocess:
  deltas: 1

max_enrol_files: 1

# I-vectors trained on three times the speakers: a slower and a faster copy of each count as others.
extends: ivector

augment:
  - {distortion: {speed: 0.9}, new_speakers: true}
  - {distortion: {speed: 1.1}, new_speakers: true}

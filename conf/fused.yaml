# The default system together with a pretrained network. It needs the `onnx` extra, and takes
# `--set onnx.model=FILE`. See docs/networks.md.
extends: default

subsystems:
  network:
    family: onnx
    onnx: # 3D-Speaker's CAM++ (Apache-2.0), downloaded on first use.
      model: csukuangfj/speaker-embedding-models
      file: 3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx
    backend: {centre: false} # Score normalisation does that job, and on more kinds of audio.
    norm: {method: as, cohort_size: 2000, top: 0.15} # Vectors are cheap, and steady the scores.
    augment: []
    band:
      needs: 3128 # As little as the default's telephone band, so every trial uses the network.
      # Fixed: weights learnt from speakers who keep one microphone would reward recognising it.
      weight: 4
  # The network loses more than these do on telephone audio, so they count double.
  narrow_plain:
    band: {weight: 2}
  narrow_compensated:
    band: {weight: 1.2}

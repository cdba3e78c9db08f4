title: Systems 1 and 2 on the evaluation set (table 2)
label: System
points:
  System 1: {postprocess.deltas: 1, max_enrol_files: 1}
  System 2: {postprocess.deltas: 2, max_enrol_files: null}
metrics: [by_gender.m.eer, by_gender.f.eer, eer_gender_mean, by_gender.m.hter, by_gender.f.hter]
published:
  Phase I:
    by_gender.m.eer: [20.55, 15.45]
    by_gender.f.eer: [25.23, 17.41]
    eer_gender_mean: [22.89, 16.43]

"""Calibration across background speakers must not have seen the speakers that it scores."""

from pipeline import stages

from svkit.steps.comparison import Sides
from svkit.steps.trained import Trained


def test_no_speaker_is_scored_by_a_back_end_that_was_fitted_on_them(voices, tmp_path, monkeypatch):
    fitted_on, scored = {}, []
    real_fit, real_scores = Trained.fit, Sides.scores

    def people(data):
        return {recording.speaker.partition(" ")[0] for recording in data.recordings}

    def fit(self, frames, scratch=False):
        result = real_fit(self, frames, scratch)
        fitted_on[result.fitted] = people(frames)
        return result

    def scores(self, scratch=False):
        if scratch:
            scored.append(
                (fitted_on[self.trained.fitted], people(self.models) | people(self.frames))
            )
        return real_scores(self, scratch)

    monkeypatch.setattr(Trained, "fit", fit)
    monkeypatch.setattr(Sides, "scores", scores)
    conf = "--config", "ivector_speed", "--set", "ubm.num_gauss=4", "--set", "ivector.rank=6"
    stages(tmp_path, ["--corpus", voices], *conf)

    everyone = max(fitted_on.values(), key=len)
    assert (len(everyone), len(scored)) == (10, 3)
    for seen, tried in scored:
        assert seen == everyone - tried  # Speed-changed copies go with their speaker.
    assert sorted(name for _, tried in scored for name in tried) == sorted(everyone)

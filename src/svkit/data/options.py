"""The conf section `protocol`."""

from dataclasses import dataclass
from typing import Literal

from svkit.config.schema import option


@dataclass(frozen=True)
class ProtocolOptions:
    """How stage 0 splits a corpus and makes trials when the user gives none."""

    train_share: float = option(
        0.5,
        "Without a training corpus, the share of the speakers with several recordings who go to "
        "training. Speakers with one recording always do.",
        low=0.0,
        high=1.0,
    )
    max_train_recordings: int | None = option(
        None, "Training keeps a seeded sample of this many, over speakers and sessions.", low=10
    )
    max_target_trials: int = option(
        20_000, "A generated list keeps a seeded sample of this many targets.", low=1, high=1e7
    )
    max_nontarget_trials: int = option(
        100_000, "A generated list keeps a seeded sample of this many non-targets.", low=1, high=2e7
    )
    cross_session: bool = option(True, "Generated target trials pair different sessions.")
    same_gender: bool = option(True, "Generated non-target trials pair speakers of one gender.")
    shared_speakers: Literal["refuse", "drop", "namesakes", "allow"] = option(
        "refuse",
        "When an evaluation speaker's name also occurs in the training or development data: "
        "refuse to run; drop that speaker from training; take them for namesakes, who are "
        "different people; or allow the overlap, which the report then states.",
    )

"""Write a Kaldi GMM's log-likelihoods for a table of features.

Does the work of Kaldi's gmm-global-get-frame-likes: one vector a recording, with a natural
logarithm for each frame. The overall mean goes to standard error. For example:

  svkit gmm-likes --average final.dubm ark:feats.ark ark,t:-

The features must be finished as the GMM's were: deltas, normalisation and speech frames only.
"""

import argparse
import logging

import numpy as np

from svkit.cli._frames import feature_table
from svkit.cli._tables import WRITE_HELP, add_table_input, check_table_outputs
from svkit.gmm.full import FullGmm
from svkit.gmm.model import DiagGmm
from svkit.io.archive import list_output_files, open_table
from svkit.io.file_kinds import VECTOR_ARCHIVE
from svkit.io.outputs import add_overwrite
from svkit.training.ubm import read_any_ubm

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dubm", help="the GMM; of a full one, each frame's 20 best Gaussians count")
    add_table_input(parser)
    parser.add_argument("wspecifier", help=WRITE_HELP)
    parser.add_argument(
        "--average", action="store_true", help="write each recording's mean, as a vector of one"
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    outputs = list_output_files(args.wspecifier, VECTOR_ARCHIVE)
    check_table_outputs(args, outputs, [args.rspecifier], [args.dubm])
    arrays = read_any_ubm(args.dubm, args.allow_commands)
    gmm = FullGmm.from_arrays(arrays) if "covariances" in arrays else DiagGmm.from_arrays(arrays)
    total, num_frames = 0.0, 0
    with open_table(args.wspecifier, allow_commands=args.allow_commands) as table:
        for key, frames in feature_table(args, gmm.means.shape[1]):
            values = gmm.log_likelihoods(frames)
            mean = values.mean(dtype=np.float64, keepdims=True)
            table.write(key, mean.astype(np.float32) if args.average else values)
            total += mean[0] * len(values)
            num_frames += len(values)
    log.info("Log-likelihood %.4f per frame over %s frames.", total / num_frames, f"{num_frames:,}")

#!/usr/bin/env bash
# VoxCeleb1's O list, with its other speakers as the background; or its O, E and H lists.
prepare=local/voxceleb.sh
how_to_obtain="VoxCeleb1's audio, veri_test2.txt and vox1_meta.csv come from https://www.robots.ox.ac.uk/~vgg/data/voxceleb/."
corpus_options=(
  '--lists NAMES some of O,E,H (default: O, and E and H too if the run is trained elsewhere)'
)
# shellcheck source=../../run.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../../run.sh"

"""bob.learn.em's side of bench_factor_analysis.py, run by an interpreter that has it.

usage: peer_bob.py isv|jfa INPUT.npz OUTPUT.npz
"""

import sys
import time

import numpy as np
from bob.learn.em import (  # type: ignore[import-not-found]
    GMMMachine,
    GMMStats,
    ISVMachine,
    JFAMachine,
)


def main(family: str, source: str, target: str) -> None:
    given = dict(np.load(source))
    gauss, dim = given["sums"].shape[1:]
    ubm = GMMMachine(gauss)
    ubm.means, ubm.variances = np.zeros((gauss, dim)), np.ones((gauss, dim))
    statistics = []
    for counts, sums in zip(given["counts"], given["sums"], strict=True):
        item = GMMStats(gauss, dim)
        item.n, item.sum_px, item.t = counts.astype(float), sums.astype(float), float(counts.sum())
        statistics.append(item)
    settings = {
        "r_U": given["session"].shape[2],
        "relevance_factor": float(given["relevance"]),
        "em_iterations": int(given["iterations"]),
        "ubm": ubm,
    }
    machine = (
        ISVMachine(**settings)
        if family == "isv"
        else JFAMachine(r_V=given["speaker"].shape[2], **settings)
    )
    diagonal = machine.D
    start = time.perf_counter()
    machine.fit(statistics, given["labels"])
    training = time.perf_counter() - start

    # Scores can be compared only under the same loadings.
    machine.U, machine.D = given["session"].reshape(gauss * dim, -1).astype(float), diagonal
    if family == "jfa":
        machine.V = given["speaker"].reshape(gauss * dim, -1).astype(float)
    enrolments = [[statistics[i] for i in rows] for rows in given["enrol"]]
    start = time.perf_counter()
    models = [machine.enroll(items) for items in enrolments]
    [[machine.score(model, [statistics[t]]) for t in given["tests"]] for model in models]
    scoring = time.perf_counter() - start

    # Its enrolment takes many steps to reach the posterior mean; that is not timed.
    machine.enroll_iterations = 100
    model = machine.enroll(enrolments[0])
    scores = [machine.score(model, [statistics[t]]) for t in given["tests"]]
    np.savez(target, training=training, scoring=scoring, scores=scores)


if __name__ == "__main__":
    main(*sys.argv[1:])

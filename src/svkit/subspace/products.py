"""Dot products of listed pairs of rows, to which cosine, PLDA and linear scoring reduce."""

from collections.abc import Sequence

import numpy as np

from svkit.arrays import Array

_DENSE_SHARE = 0.03
"""A matrix product does a pair about 30 times faster than fetching its rows does."""

_BLOCK = 256


def listed_products(models: Array, tests: Array, wanted: Sequence[Array]) -> list[Array]:
    """Return `models[wanted[t]] @ tests[t]` for each test t."""
    scores: list[Array] = []
    for start in range(0, len(tests), _BLOCK):
        block, lists = tests[start : start + _BLOCK], wanted[start : start + _BLOCK]
        if sum(map(len, lists)) > _DENSE_SHARE * len(block) * len(models):
            scores += [row[rows] for row, rows in zip(block @ models.T, lists, strict=True)]
        else:
            scores += [models[rows] @ test for test, rows in zip(block, lists, strict=True)]
    return scores


def trial_products(models: Array, tests: Array, model_rows: Array, test_rows: Array) -> Array:
    """Return `models[model_rows[i]] @ tests[test_rows[i]]` for each trial i."""
    order = np.argsort(test_rows, kind="stable")
    starts = np.searchsorted(test_rows[order], np.arange(1, len(tests)))
    scores = np.empty(len(order))
    scores[order] = np.concatenate(
        listed_products(models, tests, np.split(model_rows[order], starts))
    )
    return scores

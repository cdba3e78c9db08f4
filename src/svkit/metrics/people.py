"""Who is who, as far as a trial list's own labels tell."""

import numpy as np

from svkit.arrays import Array

# Mislabelled trials merge a few people, which only widens an interval. Past this share of
# non-target trials within one person, the labels do not describe people at all.
_MOST_CONTRADICTIONS = 0.1


def infer_people(
    enrol_items: Array, test_items: Array, enrol: Array, test: Array, target: Array
) -> Array:
    """Return each item's person, as the lowest item that a chain of target trials links it to.

    Trial `i` compares items `enrol_items[enrol[i]]` and `test_items[test[i]]`.
    """
    alone = np.arange(max(enrol_items.max(), test_items.max()) + 1, dtype=np.int32)
    chosen = np.flatnonzero(target)
    person = _components(alone.copy(), enrol_items[enrol[chosen]], test_items[test[chosen]])
    within = np.count_nonzero(person[enrol_items].take(enrol) == person[test_items].take(test))
    is_coherent = within - len(chosen) <= _MOST_CONTRADICTIONS * (len(target) - len(chosen))
    return person if is_coherent else alone


def _components(root: Array, left: Array, right: Array) -> Array:
    """Return each node's lowest connected node; importing scipy.sparse takes longer than this."""
    while len(left):
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(jumped := root.take(root), root):
            root = jumped
        left, right = root.take(left), root.take(right)
        apart = left != right
        left, right = left[apart], right[apart]
    return root

"""LightGBM's trees as tables of numbers, so that a check needs no LightGBM, whose import takes longer than the check.

As in QuickScorer (Lucchese et al., 2015), a tree's leaves are the bits of a word, from left to right. Each split that
a row fails rules out the leaves on its left, and the row ends in the first leaf that is left.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_LEAVES = 31  # LightGBM's default, and a word has room for them

Node = Mapping[str, Any]  # as `Booster.dump_model` gives it


class _Split(NamedTuple):
    tree: int
    cuts: list[float]
    goes_left: Callable[[np.ndarray], np.ndarray]
    left_leaves: int  # as bits


def tables(trees: Sequence[Node], features: int) -> dict[str, np.ndarray]:
    """`cuts` parts each feature into bins, `possible` has each bin's leaves in each tree, and `leaves` their values."""
    leaves, splits = np.zeros((len(trees), MAX_LEAVES)), [list[_Split]() for _ in range(features)]

    def walk(tree: int, node: Node, first: int) -> int:
        """Numbers the leaves from `first`, and gives the next number."""
        if "leaf_value" in node:
            leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = walk(tree, node["left_child"], first)
        splits[node["split_feature"]].append(_Split(tree, *_test(node), (1 << middle) - (1 << first)))
        return walk(tree, node["right_child"], middle)

    for tree, root in enumerate(trees):
        walk(tree, root, 0)
    own_cuts = [sorted({cut for split in own for cut in split.cuts}) for own in splits]
    cuts = np.full((features, max(map(len, own_cuts)) + 1), np.inf)
    possible = np.full((*cuts.shape, len(trees)), 2**MAX_LEAVES - 1, np.int32)
    for feature, own in enumerate(splits):
        cuts[feature, : len(own_cuts[feature])] = own_cuts[feature]
        for split in own:  # a bin goes the way of its upper end
            possible[feature, ~split.goes_left(cuts[feature]), split.tree] &= ~split.left_leaves
    return {"cuts": cuts, "possible": possible, "leaves": leaves}


def _test(node: Node) -> tuple[list[float], Callable[[np.ndarray], np.ndarray]]:
    if node["decision_type"] == "<=":
        return [node["threshold"]], lambda values: values <= node["threshold"]
    codes = [float(code) for code in str(node["threshold"]).split("||")]
    return [*codes, *(code - 1 for code in codes)], lambda values: np.isin(values, codes)


def total(arrays: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """The sum of each row's leaves: LightGBM's raw score."""
    leaves = arrays["leaves"]
    left = np.full((len(x), len(leaves)), 2**MAX_LEAVES - 1, np.int32)
    for cuts, possible, values in zip(arrays["cuts"], arrays["possible"], x.T, strict=True):
        if len(cuts := cuts[np.isfinite(cuts)]):
            left &= possible.take(np.searchsorted(cuts, values), axis=0)
    first = np.bitwise_count((left & -left) - 1)
    return leaves.take(first + np.arange(len(leaves)) * MAX_LEAVES).sum(axis=1)

"""Regression trees, grown by scikit-learn and kept as arrays that numpy alone can walk."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.columns import Floats

TREES = 40
MOST_LEAVES = 800  # so that all the nodes can be numbered in 16 bits
DEEPEST = 30


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. Siblings lie side by side, and a leaf is its own left child."""

    roots: NDArray[np.int32]
    features: NDArray[np.uint8]  # counted from 1; a leaf has 0, which never sends a row right
    figures: NDArray[np.float32]  # a leaf's value, or a branch's threshold
    lefts: NDArray[np.uint16]

    def votes(self, matrix: Floats) -> Floats:
        """What each tree says of each row."""
        padded = np.column_stack([np.full(len(matrix), -np.inf), matrix]).astype(np.float32)
        starts = np.arange(len(matrix))[:, None] * padded.shape[1]
        nodes = np.tile(self.roots.astype(np.intp), (len(matrix), 1))
        for _ in range(DEEPEST):
            right = padded.take(starts + self.features.take(nodes)) > self.figures.take(nodes)
            nodes = np.add(self.lefts.take(nodes), right, dtype=np.intp)
        return self.figures.take(nodes).astype(float)


def verdict(votes: Floats) -> tuple[Floats, Floats]:
    """The median of each row's votes, and their spread. NaN is no vote."""
    votes = np.sort(votes, axis=1)
    counts = (~np.isnan(votes)).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(votes, np.hstack([(counts - 1) // 2, counts // 2]), axis=1)
    centre = np.nan_to_num(middle.mean(axis=1))
    spread = np.nansum(np.abs(votes - centre[:, None]), axis=1) / np.maximum(counts[:, 0], 1)
    return centre, spread


def grow(matrix: Floats, targets: Floats) -> tuple[Forest, Floats]:
    """A forest, and the votes on each row of the trees that did not see it."""
    from sklearn.ensemble import ExtraTreesRegressor

    grown = ExtraTreesRegressor(
        TREES,
        max_depth=DEEPEST,
        max_leaf_nodes=MOST_LEAVES,
        bootstrap=True,
        random_state=0,
    ).fit(matrix, targets)
    trees = [estimator.tree_ for estimator in grown.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    features, figures, lefts = np.hstack(list(map(_nodes, trees, roots)))
    forest = Forest(
        roots.astype(np.int32),
        features.astype(np.uint8),
        figures.astype(np.float32),
        lefts.astype(np.uint16),
    )
    votes = forest.votes(matrix)
    for tree, seen in enumerate(grown.estimators_samples_):
        votes[seen, tree] = np.nan
    return forest, votes


def _nodes(tree: Any, root: int) -> Floats:
    """A tree's features, figures and left children, renumbered to put siblings side by side."""
    branch = tree.children_left >= 0
    order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[branch])
    places = np.argsort(order)
    features = np.where(branch, tree.feature + 1, 0)
    figures = np.where(branch, tree.threshold, tree.value.ravel())
    lefts = root + np.where(branch, places[tree.children_left], places)
    return np.array([features, figures, lefts], dtype=float)[:, order]

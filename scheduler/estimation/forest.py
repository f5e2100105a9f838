"""Regression trees, grown by scikit-learn and kept as arrays that numpy alone can walk."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.columns import Floats

TREES = 40
MOST_LEAVES = 400
DEEPEST = 16


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child."""

    roots: NDArray[np.uint16]
    features: NDArray[np.uint8]
    thresholds: NDArray[np.float32]
    children: NDArray[np.uint16]  # left and right of each node in turn
    values: NDArray[np.float16]

    def votes(self, matrix: Floats) -> Floats:
        """What each tree says of each row."""
        cells = matrix.astype(np.float32).ravel()
        starts = np.arange(len(matrix))[:, None] * matrix.shape[1]
        nodes = np.tile(self.roots.astype(np.intp), (len(matrix), 1))
        for _ in range(DEEPEST):
            right = cells.take(starts + self.features.take(nodes)) > self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + right).astype(np.intp)
        return self.values.take(nodes).astype(float)


def verdict(votes: Floats) -> tuple[Floats, Floats]:
    """The mean of the middle half of the votes, and their spread. NaN is no vote."""
    votes = np.sort(votes, axis=1)
    counts = (~np.isnan(votes)).sum(axis=1, keepdims=True)
    ranks = np.arange(votes.shape[1])
    middle = (ranks >= counts // 4) & (ranks < counts - counts // 4)
    centre = np.where(middle, votes, 0).sum(axis=1) / np.maximum(middle.sum(axis=1), 1)
    spread = np.nansum(np.abs(votes - centre[:, None]), axis=1) / np.maximum(counts[:, 0], 1)
    return centre, spread


def grow(matrix: Floats, targets: Floats) -> tuple[Forest, Floats]:
    """A forest, and the votes on each row of the trees that did not see it."""
    from sklearn.ensemble import ExtraTreesRegressor

    grown = ExtraTreesRegressor(
        TREES,
        max_depth=DEEPEST,
        max_leaf_nodes=MOST_LEAVES,
        max_features=0.6,
        bootstrap=True,
        random_state=0,
    ).fit(matrix, targets)
    trees = [estimator.tree_ for estimator in grown.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    forest = Forest(
        roots.astype(np.uint16),
        np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint8),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(children).ravel().astype(np.uint16),
        np.concatenate([tree.value.ravel() for tree in trees]).astype(np.float16),
    )
    votes = forest.votes(matrix)
    for tree, seen in enumerate(grown.estimators_samples_):
        votes[seen, tree] = np.nan
    return forest, votes

"""A Gaussian process: a linear trend, and smooth departures from it.

The departures are carried by a few anchor runs, which bounds the cost of a fit and of a
prediction. It is written out because predictions, and small fits, may use numpy alone.
"""

from dataclasses import dataclass

import numpy as np

from scheduler.estimation.columns import Floats, Indices


@dataclass(frozen=True)
class Sizes:
    """The hyper-parameters, spread over the columns of the matrices."""

    terms: Floats
    axes: Floats
    departure: float
    noise: float


def distances(points: Floats, others: Floats) -> Floats:
    squares = points @ (-2 * others.T)
    squares += (points**2).sum(axis=1)[:, None]
    squares += (others**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def likeness(points: Floats, others: Floats) -> Floats:
    """The Matérn 3/2 kernel."""
    apart = distances(points, others)
    decay = np.exp(-apart)
    apart += 1
    apart *= decay
    return apart


@dataclass(frozen=True)
class Process:
    sizes: Sizes
    anchors: Floats
    weights: Floats  # of the terms, and then of the anchors
    triangle: Floats  # the lower half of their covariance, less what the anchors account for

    def trend(self, terms: Floats) -> Floats:
        return terms @ self.weights[: terms.shape[1]]

    def predict(self, terms: Floats, axes: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new run."""
        basis = np.hstack([terms, likeness(axes * self.sizes.axes, self.anchors)])
        half = np.zeros((len(self.weights), len(self.weights)))
        half[np.tri(len(half), dtype=bool)] = self.triangle
        covariance = half + np.tril(half, -1).T
        variance = np.einsum("ij,ij->i", basis @ covariance, basis) + self.sizes.departure**2
        return basis @ self.weights, np.maximum(variance, 0) + self.sizes.noise**2


@dataclass(frozen=True)
class Solution:
    """A process fitted to runs, and how it would have done on each had it not seen it."""

    process: Process
    misses: Floats
    variances: Floats
    whitened: Floats  # W, where the runs' inverse covariance is diag(precisions) - W W'
    precisions: Floats
    pulls: Floats  # the inverse covariance times the targets


class Regression:
    """What stays the same while the runs' weights and targets are revised."""

    def __init__(self, terms: Floats, axes: Floats, sizes: Sizes, anchors: Indices) -> None:
        points = axes * sizes.axes
        self.sizes, self.points, self.anchors = sizes, points, points[anchors]
        among = likeness(self.anchors, self.anchors) + 1e-7 * np.eye(len(anchors))
        self.root = np.linalg.inv(np.linalg.cholesky(among)).T * sizes.departure
        departures = likeness(points, self.anchors) @ self.root
        self.basis = np.hstack([terms * sizes.terms, departures])
        self.uncarried = np.maximum(sizes.departure**2 - (departures**2).sum(axis=1), 0)

    def solve(self, targets: Floats, trust: Floats) -> Solution:
        """A run's noise has the usual variance divided by its `trust`."""
        noise, width, terms = self.sizes.noise**2, self.basis.shape[1], len(self.sizes.terms)
        precisions = 1 / (noise / trust + self.uncarried)
        scaled = self.basis * np.sqrt(precisions)[:, None]
        root = np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled + np.eye(width))).T
        whitened = self.basis @ root * precisions[:, None]
        projected = targets @ whitened
        pulls = precisions * targets - whitened @ projected
        alone = np.maximum(precisions - np.einsum("ij,ij->i", whitened, whitened), 1e-4)

        back = np.vstack([root[:terms] * self.sizes.terms[:, None], self.root @ root[terms:]])
        covariance = back @ back.T
        covariance[terms:, terms:] -= self.root @ self.root.T
        triangle = covariance[np.tri(width, dtype=bool)]
        process = Process(self.sizes, self.anchors, back @ projected, triangle)
        variances = np.maximum(1 / alone - noise / trust, 0) + noise
        return Solution(process, pulls / alone, variances, whitened, precisions, pulls)

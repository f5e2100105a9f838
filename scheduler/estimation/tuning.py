"""Finds a process's hyper-parameters: those most probable, given the runs and the usual sizes."""

from collections.abc import Mapping

import numpy as np

from scheduler.estimation.columns import Floats, Indices, Name
from scheduler.estimation.design import Design
from scheduler.estimation.process import Sizes, distances

Tuning = Mapping[tuple[Name | None, str], float]  # the logarithm of each block's size

USUAL_DEPARTURE = 0.15
USUAL_NOISE = 0.1
LEAST_NOISE = 0.005
LEEWAY = 1.2  # the standard deviation of a size's logarithm around its usual one
STEPS = 25
STEPS_FROM_EARLIER = 8


def tune(
    design: Design, targets: Floats, trust: Floats, rows: Indices, earlier: Tuning
) -> tuple[Sizes, Tuning]:
    """Descends by the gradient's signs alone (Rprop), which needs no line search and no scipy."""
    blocks = [*design.terms, *design.axes]
    keys = [*((b.name, b.role) for b in blocks), (None, "departure"), (None, "noise")]
    usual = np.log([*(block.usual_size for block in blocks), USUAL_DEPARTURE, USUAL_NOISE])
    widths = [*(block.matrix.shape[1] for block in blocks), 1, 1]
    owners = np.repeat(np.arange(len(keys)), widths)
    terms, axes = design.term_matrix()[rows], design.axis_matrix()[rows]
    targets, trust = targets[rows], trust[rows]
    least, most = usual - 5, usual + 4
    least[-1] = np.log(LEAST_NOISE)
    least[0] = most[0] = usual[0]

    def sizes_at(logs: Floats) -> Sizes:
        spread = np.exp(logs)[owners]
        return Sizes(spread[: terms.shape[1]], spread[terms.shape[1] : -2], *spread[-2:])

    logs = np.array([earlier.get(key, log) for key, log in zip(keys, usual, strict=True)])
    known = np.array([key in earlier for key in keys])
    strides, before = np.where(known, 0.12, 0.4), np.zeros(len(keys))
    for _ in range(STEPS_FROM_EARLIER if known.all() else STEPS):
        slopes = np.bincount(owners, _gradient(terms, axes, targets, trust, sizes_at(logs)))
        signs = np.sign(slopes + (logs - usual) / LEEWAY**2)
        turn = signs * before
        strides = np.minimum(strides * np.where(turn > 0, 1.3, np.where(turn < 0, 0.5, 1)), 1)
        before = np.where(turn < 0, 0, signs)
        logs = np.clip(logs - before * strides, least, most)
    return sizes_at(logs), dict(zip(keys, logs.tolist(), strict=True))


def _gradient(terms: Floats, axes: Floats, targets: Floats, trust: Floats, sizes: Sizes) -> Floats:
    """Of the negative log likelihood, by the logarithm of each size."""
    terms, points = terms * sizes.terms, axes * sizes.axes
    apart = distances(points, points)
    decay = sizes.departure**2 * np.exp(-apart)
    departures = (1 + apart) * decay
    noises = sizes.noise**2 / trust
    inverse = np.linalg.inv(terms @ terms.T + departures + np.diag(noises))
    pulls = inverse @ targets
    excess = inverse - pulls[:, None] * pulls
    decay *= excess
    return np.concatenate(
        [
            (excess @ terms * terms).sum(axis=0),
            (decay @ points * points).sum(axis=0) - decay.sum(axis=0) @ points**2,
            [np.vdot(excess, departures), excess.diagonal() @ noises],
        ]
    )

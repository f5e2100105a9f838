"""Made-up runs, for the estimator's tests."""

import random

from scheduler.estimation.runs import Case, Run


def case(n=100, *, cores=1, machine="a", formula=None, **traits):
    return Case({"n": n, **traits}, cores, machine, formula)


def runs_of(law, cases, noise=0.0, seed=0):
    """Runs that take `law(case)` seconds, give or take the share `noise`."""
    chance = random.Random(seed)
    return [Run(each, law(each) * chance.lognormvariate(0, noise)) for each in cases]


def sizes(count, seed=0):
    """Between 10 and 1,000, evenly on a logarithmic axis."""
    chance = random.Random(seed)
    return [10 ** chance.uniform(1, 3) for _ in range(count)]


def linear(each):
    return 2 * each.traits["n"]


def history(count, noise=0.03, **traits):
    return runs_of(linear, [case(n, **traits) for n in sizes(count)], noise)


def estimate(model, *args, **traits):
    return model.predict([case(*args, **traits)])[0]


def seconds(model, *args, **traits):
    return estimate(model, *args, **traits).seconds


def width(found):
    return found.high / found.low

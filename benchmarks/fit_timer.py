"""Time GMLVQ fits of given shapes. Runs in this project's environment and in sklvq's own."""

import json
import sys
import time

import numpy as np


def estimator(name):
    if name == "subprofile":
        from subprofile import GMLVQ

        return GMLVQ(n_steps=60)
    from sklvq import GMLVQ

    return GMLVQ(
        activation_type="identity",
        solver_type="waypoint-gradient-descent",
        solver_params={"max_runs": 60, "k": 5, "step_size": np.array([1.0, 2.0])},
    )


def seconds(name, samples, features, classes, rng, budget):
    """The median over fresh z-scored data sets, after one fit that is not timed."""
    y, times = np.arange(samples) % classes, []
    while len(times) < 4 or sum(times[1:]) < budget:
        x = rng.normal(size=(samples, features)) + 0.3 * rng.normal(size=(classes, features))[y]
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        model = estimator(name)
        start = time.perf_counter()
        model.fit(x, y)
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


if __name__ == "__main__":
    name, shapes, seed, budget = json.loads(sys.argv[1])
    rng = np.random.default_rng(seed)
    print(json.dumps([seconds(name, *shape, rng, budget) for shape in shapes]))

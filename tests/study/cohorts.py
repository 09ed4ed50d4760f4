"""Small random cohorts with planted effects."""

import numpy as np
import pandas as pd

from subprofile.images.grid import Grid
from subprofile.methods.bilateral import Cubes
from subprofile.methods.ssm import log_profiles
from subprofile.settings.loading import load_settings
from subprofile.simulate.settings import STUDY_GROUPS
from subprofile.study.data import People, StudyData
from subprofile.study.evaluate import Evaluator
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.maps.voxels import Voxels
from tests.commands import QUICK, ROOT

VOXELS = 120
CUBES = Cubes(np.arange(VOXELS), VOXELS // 2)
REGIONS = ["left inferior parietal", "left putamen", "right putamen", "brainstem"]
# Every feature set, and age removed. Most tests need neither, and are quicker without.
EVERYTHING = ["features=auto", "covariates=auto"]


def study_settings(*overrides):
    return load_settings(ROOT / "params.yaml", [*QUICK, "features=[]", "covariates=[]", *overrides])


def make_people(groups=STUDY_GROUPS, scans=1, seed=0):
    rows = [
        (c, d) for c, counts in groups.items() for d, count in counts.items() for _ in range(count)
    ]
    table = pd.DataFrame(rows, columns=["center", "diagnosis"])
    rng = np.random.default_rng(seed)
    table = table.assign(participant_id=table.index, age=rng.normal(65, 8, len(table)), sex="F")
    return People.from_rows(pd.concat([table] * scans), "HC")


def make_uptake(people, seed=0, disease=0.0, center=0.0):
    """Noise of SD 0.1 that a person's scans share, plus a pattern for each diagnosis and center."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, 0.1, (people.person.max() + 1, VOXELS))[people.person]
    logs += rng.normal(0, 0.01, logs.shape)
    for labels, size in ((people.diagnosis, disease), (people.center, center)):
        codes = np.unique(labels, return_inverse=True)[1]
        logs += rng.normal(0, size, (codes.max() + 1, VOXELS))[codes]
    return np.exp(logs + np.linspace(8, 9, VOXELS)).astype(np.float32)


def make_voxels(uptake):
    """With two masks that overlap in part."""
    index = np.arange(VOXELS)
    masks = {"pdrp": index < 100, "adrp": index >= 10}
    levels = {
        name: np.log(uptake[:, mask], dtype=float).mean(axis=1) for name, mask in masks.items()
    }
    return Voxels(Grid((4, 5, 6), np.eye(4)), index, uptake, masks, levels)


def make_data(people, uptake, settings):
    voxels, profiles = make_voxels(uptake), log_profiles(uptake)
    grams = voxels.grams()
    bilateral = CUBES.features(profiles).astype(np.float32)
    matrices = {"bilateral": bilateral, "regions": profiles[:, : len(REGIONS)]}
    return StudyData(people, settings.patterns, grams, matrices, names={"regions": REGIONS})


def evaluator_for(name, people, uptake, settings):
    maker = FeatureMaker(make_data(people, uptake, settings), settings)
    return Evaluator(maker, settings.experiments[name])

"""Simulated cohorts in memory, for scripts that need hundreds of studies."""

import numpy as np

from subprofile.cohort.simulate import SimulationSettings, Simulator, people
from subprofile.methods.ssm import log_profiles
from subprofile.study.data import People, StudyData


def simulated(**options):
    """The people and their log profiles, with 8 mm voxels."""
    settings = SimulationSettings(voxel_size=8, **options)
    simulator, table = Simulator(settings), people(settings)
    uptake = [simulator.scan(person)[simulator.brain] for person in table.itertuples()]
    return table, log_profiles(np.array(uptake))


def study_data(table, gram, patterns):
    return StudyData(People.from_rows(table, "HC"), patterns, dict.fromkeys(patterns, gram))

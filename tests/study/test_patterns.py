import numpy as np
import pytest

from subprofile.cohort.simulate import SimulationSettings, Simulator, people
from subprofile.study.data import People, StudyData
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.maps.patterns import fit_pattern, pattern_spread
from subprofile.study.maps.voxels import Voxels
from subprofile.study.settings import Pattern, TrainingSettings


@pytest.mark.parametrize("disease", ["PD", "AD"])
@pytest.mark.parametrize("seed", [21, 22])
def test_the_planted_pattern_is_recovered_and_its_peaks_are_stable(disease, seed):
    settings = SimulationSettings(seed=seed, voxel_size=8, groups={"A": {"HC": 100, disease: 100}})
    simulator, table, name = Simulator(settings), people(settings), f"{disease.lower()}rp"
    uptake = np.array([simulator.scan(person)[simulator.brain] for person in table.itertuples()])
    masks, levels = (
        {name: np.ones(uptake.shape[1], bool)},
        {name: np.log(uptake, dtype=float).mean(1)},
    )
    voxels = Voxels(simulator.grid, np.flatnonzero(simulator.brain), uptake, masks, levels)
    data = StudyData(
        People.from_rows(table, "HC"), {name: Pattern(disease=disease)}, voxels.grams()
    )
    maker, planted = (
        FeatureMaker(data, TrainingSettings()),
        simulator.patterns[name][simulator.brain],
    )
    weights = fit_pattern(maker, voxels, name).weights
    assert np.corrcoef(weights, planted)[0, 1] >= 0.7
    stability = weights / pattern_spread(maker, voxels, name, 40)
    assert np.median(stability[planted < np.quantile(planted, 0.05)]) < -2

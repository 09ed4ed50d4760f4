import pickle

import numpy as np
import pytest

from subprofile.pipeline.forked import _pickled

VIEWS = {
    "whole": lambda array: array,
    "plain": np.asarray,
    "rows": lambda array: np.asarray(array)[100:300],
    "strided": lambda array: np.asarray(array)[::-3, 5:50:2].T,
    "copy": lambda array: array[[3, 1]] * 2,
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("view", VIEWS)
def test_a_mapped_array_travels_as_its_place_in_the_file(tmp_path, view, order):
    np.save(tmp_path / "a.npy", np.arange(40_000.0).reshape(400, 100, order=order))
    array = VIEWS[view](np.load(tmp_path / "a.npy", mmap_mode="r"))
    sent = _pickled(array)
    np.testing.assert_array_equal(pickle.loads(sent), array, strict=True)
    assert (len(sent) < array.nbytes) == (view != "copy")

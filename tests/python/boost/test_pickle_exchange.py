"""Pickles go from LightGBM to tanglewood and from tanglewood to LightGBM."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from boost_support import assert_agree
from pickle_exchange import CASES, PARAMS, X, Y, pickles, use

from tanglewood import boost


@pytest.fixture(scope="module")
def exchanged(tmp_path_factory):
    """LightGBM's pickles, what they gave under the alias, and the pickles made there."""
    path = tmp_path_factory.mktemp("pickles") / "exchange.pkl"
    path.write_bytes(pickle.dumps(theirs := pickles()))
    code = "import sys, pickle_exchange; pickle_exchange.exchange(sys.argv[1])"
    command = [sys.executable, "-m", "tanglewood", "run", "--only", "lightgbm", "-c", code, path]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)
    return theirs, *pickle.loads(path.read_bytes())


@pytest.mark.filterwarnings("ignore:Overriding the parameters from Reference Dataset")
@pytest.mark.parametrize("name", CASES)
def test_each_library_trains_the_others_pickle(exchanged, name):
    theirs, results, ours = exchanged
    expected = use(name, theirs[name])
    assert_agree(results[name], expected)
    assert b"tanglewood." not in ours[name]
    assert_agree(use(name, ours[name]), expected)


def test_bins_are_not_trusted_once_lightgbm_has_held_them(exchanged):
    held = pickle.loads(exchanged[2]["constructed"]).set_label(Y)
    back = boost.Dataset.__new__(boost.Dataset)
    back.__setstate__(vars(held))
    assert np.array_equal(back.construct().get_label(), Y.astype(np.float32))
    assert boost.train(PARAMS, back, 2).predict(X) @ Y > 0

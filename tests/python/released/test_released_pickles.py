"""What a release pickled still opens, and gives what it gave then."""

import importlib
import pickle
import zipfile
from pathlib import Path

import pytest
from public_api import find
from stored_pickles import check

HERE = Path(__file__).parent
ARCHIVES = {path.parent.name: path for path in sorted(HERE.glob("*/pickles.zip"))}


def members(release, *folders):
    with zipfile.ZipFile(ARCHIVES[release]) as files:
        return [name for name in files.namelist() if name.startswith(folders)]


# A classifier holds a LabelEncoder, which warns under any other release of scikit-learn.
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator LabelEncoder")
@pytest.mark.parametrize(
    ("release", "member"),
    [(release, member) for release in ARCHIVES for member in members(release, "boost/", "graph/")],
)
def test_an_object_opens_and_works(release, member, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = importlib.import_module(f"{member.partition('/')[0]}_pickles").CASES
    check(ARCHIVES[release], member, cases)


@pytest.mark.parametrize("release", ARCHIVES)
def test_pickled_functions_and_classes_are_the_public_ones(release):
    with zipfile.ZipFile(ARCHIVES[release]) as files:
        stored = pickle.loads(files.read("references.pkl"))
        assert all(map(callable, pickle.loads(files.read("other_names.pkl"))))
    assert [path for path, value in stored.items() if value is not find(*path.rsplit(".", 1))] == []


@pytest.mark.parametrize("release", ARCHIVES)
def test_what_was_pickled_under_an_alias_opens_under_one(python, release):
    code = """
        import sys, tanglewood
        tanglewood.alias()
        sys.path.append(sys.argv[1])
        import boost_pickles, stored_pickles
        for member in sys.argv[3:]:
            stored_pickles.check(sys.argv[2], member, boost_pickles.CASES)
            print(member)
    """
    names = members(release, "alias/")
    assert python("-c", code, HERE, ARCHIVES[release], *names).stdout.splitlines() == names != []

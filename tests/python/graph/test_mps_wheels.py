"""The ops that we allow on `mps` against the op table in each of torch's wheels for macOS."""

import zipfile

import mps_ops
import pytest

VERSIONS = [f"2.{minor}.0" for minor in range(9, 17)]
TABLE = "torchgen/packaged/ATen/native/native_functions.yaml"
EVERY_DEVICE = {
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeImplicitAutograd",
}


def runs_on_mps(name, table):
    entry = table[name]
    if "structured_delegate" in entry and runs_on_mps(entry["structured_delegate"], table):
        return True
    if "dispatch" not in entry:
        return "structured_delegate" not in entry  # it is made of other ops
    keys = {key for keys in entry["dispatch"] for key in keys.replace(",", " ").split()}
    return bool(keys & {"SparseMPS" if name.startswith("_sparse") else "MPS", *EVERY_DEVICE})


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_the_wheel_has_a_kernel_for_each_op(version, python, tmp_path):
    yaml = pytest.importorskip("yaml")
    target = "--platform=macosx_14_0_arm64", "--python-version=3.12"
    python("-m", "pip", "download", "--quiet", "--no-deps", *target, f"torch=={version}")
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        entries = yaml.load(archive.read(TABLE), yaml.CSafeLoader)
    wheel.unlink()
    table = {entry["func"].partition("(")[0]: entry for entry in entries}
    needed = {name for op in mps_ops.ALLOWED for name in mps_ops.ON_MPS.get(op, [op])}
    assert not sorted(name for name in needed if not runs_on_mps(name, table))
    assert not runs_on_mps("mkldnn_rnn_layer", table), "the table should tell the CPU's ops apart"

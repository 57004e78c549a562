import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_boosting_loads_neither_torch_nor_a_driver(python):
    code = """
        import sys, numpy, tanglewood.boost as lgb
        lgb.train({"verbose": -1}, lgb.Dataset(numpy.eye(50), numpy.arange(50)), 1)
        assert "torch" not in sys.modules
        print(open("/proc/self/maps").read())
    """
    loaded = python("-c", code, TANGLEWOOD_BACKEND="").stdout
    assert "tanglewood/_core" in loaded
    for library in ("libtorch", "libcuda", "libnvrtc", "libsycl", "libze_", "libOpenCL"):
        assert library not in loaded


def test_boosting_needs_numpy_alone(python):
    code = """
        import sys
        optional = "duckdb matplotlib pandas polars pyarrow scipy sklearn torch tqdm".split()
        sys.modules.update(dict.fromkeys(optional))
        import numpy, tanglewood.boost as lgb
        x = numpy.arange(100.0).reshape(-1, 1)
        low, high = lgb.train({}, lgb.Dataset(x, x[:, 0]), 5).predict(x[[0, -1]])
        assert low < high
        for text in "1,2\\n3,4\\n", "1 0:2\\n3 1:4\\n":
            open("table", "w").write(text)
            assert lgb.Dataset("table").construct().num_data() == 2
    """
    python("-c", code)

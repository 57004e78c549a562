"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/boost.md",
        "docs/boost-outputs.md",
        "docs/graph.md",
        "docs/graph-data.md",
        "docs/graph-fusion.md",
        "docs/graph-sampling.md",
    ],
)
def test_examples_run(python, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert python("-c", "\n".join(blocks)).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_parameter_reference_is_current(python):
    written = python(ROOT / "docs/write_parameters.py").stdout
    assert written == (ROOT / "docs/parameters.md").read_text()


def test_the_workers_example_gives_one_model_however_many_run_it(python, tmp_path):
    models = []
    for workers in 1, 2:
        launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        example = ROOT / "examples/boost/workers.py"
        python(*launch, f"--nproc-per-node={workers}", example)
        models.append((tmp_path / "model.txt").read_text().partition("end of trees")[0])
        (tmp_path / "model.txt").unlink()
    assert "Tree=19" in models[0]
    assert models[0] == models[1]

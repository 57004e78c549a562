"""No module imports itself by way of others, not even inside a function."""

import ast
import graphlib
from pathlib import Path

import pytest

import tanglewood


def run_time_nodes(node):
    yield node
    for_types_only = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if for_types_only else ast.iter_child_nodes(node):
        yield from run_time_nodes(child)


def imports(package):
    """Return the modules of the package in this folder that each of its modules imports."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    known = {*paths, f"{package.name}._core"}
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in run_time_nodes(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found[name] |= {item.name for item in node.names} & known
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{name} has a relative import, which is not followed here"
                within = (f"{node.module}.{item.name}" for item in node.names)
                found[name] |= {own if own in known else node.module for own in within} & known
    return found


def test_the_package_has_no_import_circle():
    found = imports(Path(tanglewood.__file__).parent)
    assert "tanglewood.boost._data.files" in found["tanglewood.boost._data.inputs"]
    graphlib.TopologicalSorter(found).prepare()


def test_the_sparse_layer_imports_no_library_that_builds_on_it():
    found = imports(Path(tanglewood.__file__).parent)
    layer = {name for name in found if name.startswith("tanglewood._sparse")}
    used = set().union(*(found[name] for name in layer))
    assert used - layer == {"tanglewood", "tanglewood._core", "tanglewood._system"}


def test_the_sparse_layer_works_alone(python):
    code = """
        import sys, torch
        from tanglewood._sparse.ops.spmm import spmm
        from tanglewood._sparse.relation import Relation

        relation = Relation(torch.tensor([0, 1]), torch.tensor([1, 1]))
        print(spmm(relation, "copy_lhs", "sum", torch.tensor([2.0, 3.0]), None).tolist())
        print("tanglewood.graph" in sys.modules)
    """
    assert python("-c", code).stdout.splitlines() == ["[0.0, 5.0]", "False"]


def test_a_circle_through_a_function_is_found(tmp_path):
    (tmp_path / "a.py").write_text(f"from {tmp_path.name}.b import f")
    (tmp_path / "b.py").write_text(f"def f():\n    from {tmp_path.name} import a")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports(tmp_path)).prepare()

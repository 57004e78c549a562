"""What happens around the import of `torch_geometric`, or in `alias` if that comes later."""

import importlib
import sys
import warnings

from tanglewood._alias import PACKAGES, PYG, is_aliased

KNOWN_RELEASES = "2.7", "2.8"

# What `torch_geometric.typing` sets when it finds each extension, in one release or the other.
_FLAGS = {
    "pyg_lib": """
        PYG_LIB SAMPLED_OP SPLINE GRID_CLUSTER GRACLUS FPS KNN RADIUS NEAREST SOFTMAX
        INDEX_SORT EDGE_TIME_NEIGHBOR_SAMPLE WEIGHTED_NEIGHBOR_SAMPLE
    """,
    "torch_scatter": "TORCH_SCATTER",
    "torch_cluster": "TORCH_CLUSTER TORCH_CLUSTER_BATCH_SIZE",
}
# With these, `RGCNConv` takes one mean over all relations, `HeteroDictLinear` mixes up types that
# come in another order than its own, and `HeteroLinear` fails on no rows.
_WITHHELD_FLAGS = {"pyg_lib": ("WITH_GMM", "WITH_SEGMM")}
# The functions that modules of `torch_geometric.nn` import from an extension, or else set to None.
_FUNCTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "pyg_lib.ops": {"conv.spline_conv": ("spline_basis", "spline_weighting")},
    "torch_cluster": {
        "conv.edge_conv": ("knn",),
        "conv.gravnet_conv": ("knn",),
        "conv.x_conv": ("knn_graph",),
        "pool.graclus": ("graclus_cluster",),
        "pool.voxel_grid": ("grid_cluster",),
    },
}


def before_import() -> None:
    if is_aliased("torch_cluster"):  # PyG 2.8 asks the user to do without it
        warnings.filterwarnings("ignore", "'torch-cluster' is no longer", DeprecationWarning)


def after_import(late: bool = False) -> None:
    """If `late`, PyG has looked for its extensions before they were there."""
    extensions = [name for name in _FLAGS if is_aliased(name)]
    if not extensions and not is_aliased(PYG):
        return
    version = str(getattr(sys.modules[PYG], "__version__", "without a version"))
    if ".".join(version.split(".")[:2]) not in KNOWN_RELEASES:
        if late:
            _say(f"PyG {version} is unknown to us, so call alias() before importing it")
        elif is_aliased(PYG):
            _say(f"PyG {version} is unknown to us, so we stand in for its extensions alone")
        return
    try:
        for name in extensions:
            _connect(name)
        if is_aliased(PYG):
            importlib.import_module("tanglewood._pyg.message_passing").install()
    except Exception as error:  # as on a torch that is too old for us, where PyG still works
        _say(f"PyG {version} could not be given all our kernels: {error!r}")


def _say(message: str) -> None:
    importlib.import_module("_tanglewood_hooks").say_once("PYG", message)


def _connect(extension: str) -> None:
    """Leave PyG as it would be had it found the extension. Its modules copy names from `typing`."""
    flags = [f"WITH_{flag}" for flag in _FLAGS[extension].split()]
    if not hasattr(sys.modules[f"{PYG}.typing"], flags[0]):
        return  # this release has no use for it
    ours = importlib.import_module(PACKAGES[extension])
    values = {extension: ours, **dict.fromkeys(flags, True)}
    values |= dict.fromkeys(_WITHHELD_FLAGS.get(extension, ()), False)
    for name, module in sys.modules.copy().items():
        if name.startswith(f"{PYG}.") and module is not None:
            vars(module).update({key: values[key] for key in values.keys() & vars(module).keys()})
    for source, users in _FUNCTIONS.items():
        if source.partition(".")[0] == extension:
            for user, functions in users.items():
                names = vars(sys.modules[f"{PYG}.nn.{user}"])
                for function in filter(lambda key: names.get(key, key) is None, functions):
                    names[function] = getattr(importlib.import_module(source), function)

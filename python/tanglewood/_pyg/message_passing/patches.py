"""Every place where PyG is changed, and all that is imported from it.

PyG and its users hold its functions under many names: by `from ... import`, as generated methods of
each class, and bound to instances. So we rebind no name, and replace the code of the function
itself. Its globals stay, and `__wrapped__` leads to its source, which TorchScript compiles.
"""

import inspect
import types
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch_geometric.typing
from torch_geometric import nn, utils

from tanglewood._pyg.message_passing import checks, groups, layers, messages, reductions
from tanglewood._pyg.message_passing.propagate import edge_updater, propagate
from tanglewood._pyg.message_passing.structure import note_descent


@cache
def apply() -> None:
    base = nn.MessagePassing
    checks.REDUCERS.update({nn.SumAggregation: "sum", nn.MeanAggregation: "mean"})
    checks.REDUCERS.update({nn.MaxAggregation: "max", nn.MinAggregation: "min"})
    for name in "aggregate", "_check_input", "_set_size", "_collect", "_lift", "_index_select":
        checks.BASE_METHODS[name] = getattr(base, name)
    reductions.extensions = torch_geometric.typing
    layers.LINEAR.add(nn.Linear)

    messages.learn(base.message, "copy")
    messages.learn(nn.SAGEConv.message, "copy")
    messages.learn(nn.GCNConv.message, "optional weight")
    messages.learn(nn.SGConv.message, "weight")
    messages.learn(nn.GATConv.message, "weight per head")
    messages.learn(nn.GATv2Conv.message, "weight per head")
    messages.learn(nn.TransformerConv.message, "transformer")

    forwards = {nn.GCNConv: layers.gcn, nn.SAGEConv: layers.sage}
    for kind, forward in {**forwards, nn.GATConv: layers.gat, nn.GATv2Conv: layers.gatv2}.items():
        layers.METHODS[kind] = {n: getattr(kind, n) for n in ("message", "update", "edge_update")}
        _patch(kind.forward, _ours_first, forward)

    _patch(utils.scatter, _ours_first, groups.scatter)
    _patch(utils.softmax, _ours_first, groups.softmax)
    _patch(utils.segment, _ours_first, groups.segment)
    for function in utils.add_self_loops, utils.add_remaining_self_loops, utils.remove_self_loops:
        _patch(function, _ours_after, note_descent)

    _patch(base.propagate, _ours_first, partial(propagate, None))
    _patch(base.edge_updater, _ours_first, partial(edge_updater, None))
    _patch(base._set_jittable_templates, _ours_after, _after_templates)
    for kind in _subclasses(base):
        _patch_generated(kind)


def _after_templates(result: None, layer: Any, *args: Any, **kwargs: Any) -> None:
    _patch_generated(type(layer))


def _patch_generated(kind: type) -> None:
    """The first instance of a class gives it methods that are made from templates."""
    for name, ours in ("propagate", propagate), ("edge_updater", edge_updater):
        method = vars(kind).get(f"_jinja_{name}")
        # Where the template failed, this is the class's own method or an inherited one.
        if not isinstance(method, types.FunctionType) or hasattr(method, "__wrapped__"):
            continue
        if "CollectArgs" in method.__globals__ and method.__qualname__ == name:
            names = tuple(inspect.signature(method).parameters)[2:]
            _patch(method, _ours_first, partial(ours, names))


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


# These two run with PyG's globals, so they name nothing but their arguments and builtins.
def _ours_first(*args: Any, _ours: Any, _theirs: Any, _alone: Any, **kwargs: Any) -> Any:
    result = _ours(*args, **kwargs)
    if result is _alone:
        return _alone(_theirs, args, kwargs)
    return _theirs(*args, **kwargs) if result is NotImplemented else result


def _ours_after(*args: Any, _ours: Any, _theirs: Any, _alone: Any, **kwargs: Any) -> Any:
    result = _theirs(*args, **kwargs)
    _ours(result, *args, **kwargs)
    return result


def _patch(function: Any, entry: Callable[..., Any], ours: Callable[..., Any]) -> None:
    function = inspect.unwrap(function)  # someone else's decorator may hold it
    theirs = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__
    )
    for name in "__kwdefaults__", "__annotations__", "__qualname__", "__module__", "__doc__":
        setattr(theirs, name, getattr(function, name))
    # Dynamo keeps what it has compiled with the code object, so each function needs its own.
    label = f"{function.__module__}.{function.__qualname__}".replace(".", "_")
    function.__code__ = entry.__code__.replace(co_name=label, co_qualname=label)
    function.__defaults__ = None
    function.__kwdefaults__ = {"_ours": ours, "_theirs": theirs, "_alone": checks.alone}
    function.__wrapped__ = theirs

"""The reductions as operators.

Our functions call those in `torch.ops.tanglewood`, which importing this defines. The namespaces of
the extensions are defined on request, since the real ones may be loaded.
"""

from functools import cache, partial

from tanglewood._pyg.reductions import composite, scatter
from tanglewood._pyg.registry import define

_PAIR = "(Tensor, Tensor)"
_BY_INDEX = "Tensor src, Tensor index, int dim=-1, Tensor? out=None, SymInt? dim_size=None"
_COO = "Tensor src, Tensor index, Tensor? out=None, SymInt? dim_size=None"
_CSR = "Tensor src, Tensor indptr, Tensor? out=None"
_GATHER_COO = "(Tensor src, Tensor index, Tensor? out=None) -> Tensor"


@cache
def define_reductions(namespace: str, csr_includes_out: bool) -> None:
    """Define `scatter_max`, `segment_sum_csr` and the like, which both extensions have."""
    for reduce in ("sum", "mean", "mul", "min", "max"):
        has_arg = reduce in ("min", "max")
        result = _PAIR if has_arg else "Tensor"
        by_index = partial(scatter.scatter_arg if has_arg else scatter.scatter, reduce=reduce)
        define(f"{namespace}::scatter_{reduce}", f"({_BY_INDEX}) -> {result}", by_index)
        if reduce == "mul":
            continue
        coo = partial(scatter.segment_arg_coo if has_arg else scatter.segment_coo, reduce=reduce)
        define(f"{namespace}::segment_{reduce}_coo", f"({_COO}) -> {result}", coo)
        csr = partial(
            scatter.segment_arg_csr if has_arg else scatter.segment_csr,
            reduce=reduce,
            includes_out=csr_includes_out and reduce != "mean",
        )
        define(f"{namespace}::segment_{reduce}_csr", f"({_CSR}) -> {result}", csr)
    define(f"{namespace}::gather_coo", _GATHER_COO, scatter.gather_coo)
    define(f"{namespace}::gather_csr", f"({_CSR}) -> Tensor", scatter.gather_csr)
    define(f"{namespace}::cuda_version", "() -> int", lambda: -1)


_REDUCE = "str reduce='sum'"
_INCLUDES = "bool includes_out=False"
_ALONG = "Tensor src, Tensor index, int dim"
for _function, _signature in {
    scatter.scatter: f"({_BY_INDEX}, {_REDUCE}) -> Tensor",
    scatter.scatter_arg: f"({_BY_INDEX}, str reduce='max') -> {_PAIR}",
    scatter.segment_coo: f"({_COO}, {_REDUCE}) -> Tensor",
    scatter.segment_arg_coo: f"({_COO}, str reduce='max') -> {_PAIR}",
    scatter.segment_csr: f"({_CSR}, {_REDUCE}, {_INCLUDES}) -> Tensor",
    scatter.segment_arg_csr: f"({_CSR}, str reduce='max', {_INCLUDES}) -> {_PAIR}",
    scatter.gather_coo: _GATHER_COO,
    scatter.gather_csr: f"({_CSR}) -> Tensor",
    composite.scatter_softmax: f"({_ALONG}, SymInt? dim_size) -> Tensor",
    composite.scatter_log_softmax: f"({_ALONG}, float eps, SymInt? dim_size) -> Tensor",
    composite.scatter_logsumexp: f"({_BY_INDEX}, float eps=0, {_INCLUDES}) -> Tensor",
    composite.scatter_std: f"({_BY_INDEX}, bool unbiased=True, float eps=0) -> Tensor",
}.items():
    define(f"tanglewood::{_function.__name__}", _signature, _function)  # type: ignore[arg-type]

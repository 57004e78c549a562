"""Which parameters decide a data set's bins, and so cannot change once it is constructed."""

from collections.abc import Mapping
from typing import Any

from tanglewood.boost import _parameters

# The parameters that decide what the bins are, or which columns a file gives.
_FIXED = (
    "bin_construct_sample_cnt",
    "categorical_feature",
    "data_random_seed",
    "enable_bundle",
    "feature_pre_filter",
    "forcedbins_filename",
    "group_column",
    "header",
    "ignore_column",
    "is_enable_sparse",
    "label_column",
    "linear_tree",
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "pre_partition",
    "precise_float_parser",
    "two_round",
    "use_missing",
    "weight_column",
    "zero_as_missing",
)
FIXED_ALIASES = _parameters.aliases(*_FIXED)
# Those that a saved data set records.
SAVED_ALIASES = _parameters.aliases(
    "bin_construct_sample_cnt",
    "feature_pre_filter",
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "min_data_in_leaf",
    "use_missing",
    "zero_as_missing",
)


def refusal_to_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """Return why bins that were found under `old` do not serve under `new`, if they do not."""
    watched = FIXED_ALIASES | _parameters.aliases("min_data_in_leaf")

    def resolved(params: Mapping[str, Any]) -> dict[str, str]:
        return _parameters.resolved({k: v for k, v in params.items() if k in watched})

    given = {_parameters.CANONICAL[k] for k, v in new.items() if k in watched and v is not None}
    if not given:
        return None
    before, after = resolved(old), resolved(new)
    for name in _FIXED:
        if name in given and before[name] != after[name]:
            return f"Cannot change {name} after constructed Dataset handle."
    leaf = "min_data_in_leaf"
    if (
        leaf in given
        and before["feature_pre_filter"] == "1"
        and int(after[leaf]) < int(before[leaf])
    ):
        return (
            "Reducing `min_data_in_leaf` with `feature_pre_filter=true` cannot bring back the "
            "features that were dropped. Construct the Dataset with `feature_pre_filter=false`."
        )
    return None

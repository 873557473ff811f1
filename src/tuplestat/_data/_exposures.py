"""Exposures: the covariates that become factors, because the user names them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._binning import Bins, settle_wide_columns
from tuplestat._data._catalogue._names import join_names
from tuplestat._data._catalogue._variants import Variants
from tuplestat._data._columns import Packer
from tuplestat._data._factors import Factors
from tuplestat._data._table import Table


def find_exposures(table: Table, names: Collection[Any]) -> list[Any]:
    """Those of ``names`` that are covariates and not factors yet, in the table's order."""
    wanted = set(names).intersection(table.covariates)
    if wanted:
        wanted.difference_update(table.left_out, table.names)
    return [name for name in table.covariates if name in wanted]


def add_exposures(
    table: Table,
    chosen: NDArray[np.bool_],
    names: Sequence[Any],
    kept: NDArray[np.bool_],
    bins: Bins,
    missing: frozenset[Any] | None,
) -> tuple[Table, NDArray[np.bool_]]:
    """The table with these exposures as its last factors, and ``chosen`` extended to them.

    They are binned on their own, so that the genotypes are copied only once.
    """
    if not names:
        return table, chosen
    packer = Packer(table.factors.n_subjects)
    for position, name in enumerate(names):
        packer.add_column(position, table.covariates[name])
    if isinstance(bins, Mapping):
        bins = {name: count for name, count in bins.items() if name in names}
    added = replace(table, names=tuple(names), factors=packer.factors(), unpacked=packer.unpacked)
    added, usable = settle_wide_columns(added, np.ones(len(names), bool), kept, bins, missing)
    variants = table.variants and Variants.join([table.variants, Variants.unplaced(len(names))])
    joined = replace(
        added,
        names=join_names(table.names, added.names),
        factors=Factors.join([table.factors, added.factors]),
        unpacked={**table.unpacked, **{len(table.names) + j: x for j, x in added.unpacked.items()}},
        variants=variants,
    )
    return joined, np.append(chosen, usable)

"""What a replication takes from the discovery."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import some
from tuplestat._data._factors import Levels
from tuplestat.mdr._rules import FactorSet, Rules, SetKey, label

_MOST_MAIN_EFFECTS = 10
_UPPER_EDGE = re.compile(r"<= (\S+)|\(\S+, (\S+)\]")


@dataclass(frozen=True)
class Rule:
    """The arrays have an axis for each factor."""

    high: NDArray[np.bool_]
    counts: NDArray[np.int64]  # the discovery's subjects, with a last axis for the class

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.counts.sum(axis=-1)


@dataclass(frozen=True)
class Sought:
    """One of the discovery's factors."""

    name: Any
    levels: Levels
    locus: Mapping[str, Any]  # empty if it is not known
    edges: tuple[float, ...] | None  # of its bins


@dataclass(frozen=True)
class Finding:
    rules: Rules
    n_listed: int  # the rows that are tried by default, and that places count among
    rules_with: Callable[[int], Rules | None]  # that hold this row's table, if it can be had
    bin_edges: Mapping[Any, tuple[float, ...]]
    study: Mapping[str, Any]
    settings: Mapping[str, Any]
    is_nearby: NDArray[np.bool_] | None  # by row: possible haplotypes
    main_effects: Sequence[Sought] = ()  # beside which an interaction must hold

    def rows(self, keys: Sequence[SetKey] | None) -> dict[FactorSet, int]:
        """The chosen sets, each once."""
        rules = self.rules
        rows: Sequence[int] = range(self.n_listed)
        if keys is not None:
            listed = replace(rules, sets=rules.sets[: self.n_listed])
            named = listed.named(keys)
            known = set(map(frozenset, rules.sets))
            if unlisted := [label(names) for names in named if frozenset(names) not in known]:
                raise ValueError(
                    f"Only listed sets have a rule to replicate, not {some(unlisted)}."
                )
            rows = rules.rows(named).tolist()
        return {rules.sets[row]: row for row in rows}

    def rule(self, row: int) -> Rule | None:
        if (rules := self.rules_with(row)) is None:
            return None
        cells, shape = slice(*rules.first_cell[row : row + 2]), [*map(len, rules.levels(row))]
        counts = rules.counts[cells].astype(np.int64).reshape(*shape, -1)
        return Rule(rules.high_risk[cells].reshape(shape), counts)

    def sought(self, name: Any) -> Sought:
        index = self.rules.factor_index[name]
        levels = self.rules.factor_levels[index]
        locus = {key: values[index] for key, values in (self.rules.loci or {}).items()}
        edges = self.bin_edges.get(name)
        if edges is None and self.settings.get("bins"):
            edges = _edges_in_labels(levels)
        return Sought(name, levels, locus, edges)


def strong_factors(singles: Mapping[str, Sequence[Any]]) -> list[Sought]:
    """The leading significant ones in a discovery's table of main effects."""
    rows = [row for row, p in enumerate(singles["pvalue_adjusted"]) if p <= 0.05]
    keys = singles.keys() & {"chromosome", "position"}
    return [
        Sought(singles["factor"][row], (), {key: singles[key][row] for key in keys}, None)
        for row in rows[:_MOST_MAIN_EFFECTS]
    ]


def _edges_in_labels(levels: Levels) -> tuple[float, ...] | None:
    """Results of format version 1 hold the edges only so, to four digits or more."""
    matches = [_UPPER_EDGE.fullmatch(str(level)) for level in levels[:-1]]
    edges = tuple(float(match[1] or match[2]) for match in matches if match)
    return edges if len(edges) == len(matches) and str(levels[-1]).startswith("> ") else None

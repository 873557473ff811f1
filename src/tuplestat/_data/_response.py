"""Which subjects are cases."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._text import listing
from tuplestat._data._columns import Column
from tuplestat._data._factors import Levels
from tuplestat._data._labels import label_key

# (control, case), as label_key gives them; False and True equal 0 and 1.
_PLAIN_PAIRS = {(0, 1), (1, 2), (0, 2), (-1, 1), ("n", "y"), ("f", "t"), ("-", "+"), ("u", "a")}
_PLAIN_PAIRS |= {("no", "yes"), ("negative", "positive"), ("neg", "pos"), ("absent", "present")}
_CASE_WORDS = {"case", "cases", "affected", "patient", "patients", "disease", "diseased", "sick"}
_CONTROL_WORDS = {"control", "controls", "ctrl", "unaffected", "healthy", "normal"}


@dataclass(frozen=True)
class Response:
    is_case: NDArray[np.bool_]
    known: NDArray[np.bool_]
    case: Any
    control: Any


def _is_plain(control: Any, case: Any) -> bool:
    if (control, case) in _PLAIN_PAIRS:
        return True
    if control in _CASE_WORDS or case in _CONTROL_WORDS:
        return False
    return case in _CASE_WORDS or control in _CONTROL_WORDS


def _choose_case(labels: Levels, case: Any, what: str) -> int:
    keys = [label_key(label) for label in labels]
    if case is not None:
        if not isinstance(case, str) and np.ndim(case):
            raise TypeError(f"case must be one label, not {case!r}.")
        for wanted, among in ((case, list(labels)), (label_key(case), keys)):
            if wanted in among:
                return among.index(wanted)
        raise InputError(
            "{case} is not a label of {what}, which has {labels}.",
            case=Remedy(f"case={case!r}", f"--case {case!r}"),
            what=what,
            labels=listing(labels),
        )
    for choice in (0, 1):
        if _is_plain(keys[1 - choice], keys[choice]):
            return choice
    raise InputError(
        "It is not clear whether {first!r} or {second!r} marks the cases in {what}. "
        "Name that label with {case}.",
        first=labels[0],
        second=labels[1],
        what=what,
        case=Option("case"),
    )


def read_response(
    column: Column,
    name: Any,
    case: Any,
    missing: Collection[Any],
    wanted: NDArray[np.bool_] | None = None,
) -> Response:
    """Only the labels of the ``wanted`` subjects count."""
    what = "the response" if name is None else f"the response {name!r}"
    codes, levels = column.levels()
    kept = np.flatnonzero(np.bincount(codes if wanted is None else codes[wanted])[1:]).tolist()
    if len(kept) > 2:  # else missing=0, meant for the factors, would wipe out the controls
        kept = [k for k in kept if label_key(levels[k]) not in missing]
    labels = tuple(levels[k] for k in kept)
    if len(labels) > 2:
        raise InputError(
            "MDR needs a binary response, but {what} has {count:,} values: {labels}. Recode it as "
            "cases and controls, or name a code that means 'unknown' with {missing}.",
            what=what,
            count=len(labels),
            labels=listing(labels, 5),
            missing=Option("missing"),
        )
    if len(labels) < 2:
        found = f"only the value {labels[0]!r}" if labels else "no values"
        raise InputError(
            "MDR needs both cases and controls, but {what} has {found}. Give another response; "
            "for a file, with {response} or {phenotypes}.",
            what=what,
            found=found,
            response=Option("response"),
            phenotypes=Option("phenotypes"),
        )
    choice = _choose_case(labels, case, what)
    is_case = codes == kept[choice] + 1
    known = is_case | (codes == kept[1 - choice] + 1)
    return Response(is_case, known, labels[choice], labels[1 - choice])

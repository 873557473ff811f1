"""The response: which subjects are cases, or each one's value of a quantitative trait."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._text import listing
from tuplestat._data._columns import Column
from tuplestat._data._factors import Levels
from tuplestat._data._labels import TYPED_NO_CALL_TEXT, label_key
from tuplestat._data._quality import SUSPECT_CODES, ask_about, refuse_doubtful_number

MOST_LABELS = 4
_NEARLY_ALL = 0.95  # if two values have this share, a few others may be codes or slips
# Beyond these, sums of fourth powers leave the range of a double.
_LARGEST, _SMALLEST = 1e60, 1e-60
_LEAST_RELATIVE_RANGE = 1e-11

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
    trait: NDArray[np.float64] | None = None  # with it, nobody is a case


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


def _is_plainly_quantitative(keys: Collection[Any], sizes: NDArray[np.intp]) -> bool:
    """Mostly numbers, and more of them than two classes and their codes for 'unknown' make."""
    if len(keys) <= 2 * MOST_LABELS and np.sort(sizes)[-2:].sum() > _NEARLY_ALL * sizes.sum():
        return False
    numbers = [key for key in keys if not isinstance(key, str)]
    return 2 * len(numbers) > len(keys) and len(set(numbers) - SUSPECT_CODES) > MOST_LABELS


def _not_binary(labels: Levels, what: str) -> InputError:
    numeric = not any(isinstance(label_key(label), str) for label in labels)
    measured = InputError(
        " If its numbers are counts or measurements, pass {option}.",
        option=Option("quantitative", True),
    )
    return InputError(
        "A binary response has two values, but {what} has {count:,}: {labels}. Recode it, or "
        "name a code that means 'unknown' with {missing}.{measured}",
        what=what,
        count=len(labels),
        labels=listing(labels, 5),
        missing=Option("missing"),
        measured=measured if numeric else "",
    )


def _numbers_of(
    levels: Levels, kept: list[int], missing: Collection[Any], what: str
) -> NDArray[np.float64]:
    """The number that each stored code stands for; NaN if it is missing, or not ``kept``."""
    keys = {k: label_key(levels[k]) for k in kept}
    texts = [k for k, key in keys.items() if isinstance(key, str)]
    if words := [levels[k] for k in texts if keys[k] not in {*TYPED_NO_CALL_TEXT, *missing}]:
        raise InputError(
            "A quantitative trait needs numbers, but {what} holds text: {words}. Correct it, or "
            "name a code that means 'unknown' with {missing}.",
            what=what,
            words=listing(words, 3),
            missing=Option("missing"),
        )
    numbers = np.full(len(levels) + 1, np.nan)
    numbers[np.array(kept, np.intp) + 1] = [
        np.nan if isinstance(key, str) else key for key in keys.values()
    ]
    return numbers


def _read_trait(
    values: NDArray[np.float64], name: Any, missing: Collection[Any] | None, what: str
) -> Response:
    codes = [code for code in missing or () if not isinstance(code, str)]
    others = values[~np.isnan(values) & ~np.isin(values, codes)]
    # The factors' code for a missing call, such as 0 or 9, may be a real count.
    real = range(min(10, int(np.clip(others.max(initial=0), 0, 9)) + 2))
    values[np.isin(values, [code for code in codes if code not in real])] = np.nan
    known = ~np.isnan(values)
    if np.isinf(values).any():
        raise ValueError(f"There is an infinity in {what}. Use NaN for a missing value.")
    if not known.any():
        raise ValueError(f"There are no values in {what}.")
    if not _SMALLEST < (size := np.abs(values[known]).max()) < _LARGEST and size:
        raise ValueError(f"The values of {what} reach {size:.3g}. Give them in other units.")
    if missing is None or missing:
        _refuse_doubtful_extreme(values[known], "y" if name is None else name)
    return Response(np.zeros(len(values), bool), known, None, None, values)


def _refuse_doubtful_extreme(values: NDArray[np.float64], name: Any) -> None:
    """A -9 among standardised values is neither the only negative one, nor very far out."""
    refuse_doubtful_number(values, name)
    for code in {values.min(), values.max()} & (SUSPECT_CODES - {-1}):
        rest = values[values != code]
        repeated = len(values) - len(rest) > 1
        if len(rest) and repeated and np.abs(rest - code).min() > max(rest.std(), 2):
            raise ask_about(int(code), f"Column {name!r} has {code:g}, far from its other values")


def refuse_constant_trait(
    trait: NDArray[np.float64], strata: NDArray[np.int32] | None, notes: Collection[str]
) -> None:
    if strata is None:
        strata = np.zeros(len(trait), np.int32)
    one_of_each = np.zeros(strata.max(initial=0) + 1)
    one_of_each[strata] = trait
    spread = np.abs(trait - one_of_each[strata]).max(initial=0)
    if spread <= _LEAST_RELATIVE_RANGE * np.abs(trait).max(initial=0):
        where = " within any stratum" if strata.any() else ""
        raise ValueError(f"The trait does not vary{where}. {' '.join(notes)}".strip())


def read_response(
    column: Column,
    name: Any,
    case: Any,
    missing: Collection[Any] | None,
    wanted: NDArray[np.bool_] | None = None,
    quantitative: bool | None = None,
) -> Response:
    """Only the values of the ``wanted`` subjects count.

    ``missing`` is None if the user has said nothing, and empty if no code means missing.
    """
    what = "the response" if name is None else f"the response {name!r}"
    plain = column.values is None and column.codes.dtype.kind == "f" and not column.few_levels()
    if plain and quantitative is not False and case is None and (wanted is None or wanted.all()):
        return _read_trait(column.codes.astype(np.float64), name, missing, what)
    codes, levels = column.levels()
    sizes = np.bincount(codes if wanted is None else codes[wanted])[1:]
    seen = np.flatnonzero(sizes).tolist()
    kept = seen
    if len(kept) > 2:  # else missing=0, meant for the factors, would wipe out the controls
        kept = [k for k in kept if label_key(levels[k]) not in (missing or ())]
    labels = tuple(levels[k] for k in kept)
    if quantitative is None:
        quantitative = _is_plainly_quantitative([*map(label_key, labels)], sizes[kept])
    if quantitative:
        if case is not None:
            raise InputError(
                "{case:name} cannot apply: {what} is a quantitative trait, with {count:,} values.",
                case=Option("case"),
                what=what,
                count=len(labels),
            )
        return _read_trait(
            _numbers_of(levels, seen, missing or (), what)[codes], name, missing, what
        )
    if len(labels) > 2:
        raise _not_binary(labels, what)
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

"""Finds the column that tells the time, and reads dates as people write them."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Remedy

Times = NDArray[Any]  # datetime64, or numbers

OWN_ORDER = Remedy(
    "read_series(time=False), or leave the dates out of the frame and its index", "--time none"
)
_EITHER_ORDER = Remedy(
    "read_series(dayfirst=True) or False, or convert the dates with pandas.to_datetime",
    "--day-first or --month-first",
)
_MONTH_NAMES = (
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? "
    "sep(?:t|tember)? oct(?:ober)? nov(?:ember)? dec(?:ember)?"
)
_MONTHS = {name[:3]: str(k) for k, name in enumerate(_MONTH_NAMES.split(), 1)}
_MONTH = f"(?P<m>{_MONTH_NAMES.replace(' ', '|')})"
_DAY, _YEAR, _GAP = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)", "[-/., ]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_SHORT_MONTH = re.compile(rf"{_MONTH}[-/' ]+(?P<y>\d\d)", re.IGNORECASE)  # Jan-21
# The day and the month are a and b where their order is open.
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling, re.IGNORECASE)
    for spelling in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",
        rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{_YEAR}",
        r"(?P<y>\d{4})(?:[-/]|[- ]?m)(?P<m>0?[1-9]|1[0-2])",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        r"(?P<y>\d{4})[- ]?q(?P<q>[1-4])",
        r"q(?P<q>[1-4])[-/ ]?(?P<y>\d{4})",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}[-/., ]+{_YEAR}",
        rf"(?P<y>\d{{4}}){_GAP}{_MONTH}(?:{_GAP}{_DAY})?",
        rf"{_MONTH}{_GAP}(?P<y>\d{{4}})",
        _SHORT_MONTH.pattern,
        r"(?P<y>\d{4})-?w(?P<w>0[1-9]|[1-4]\d|5[0-3])",
    )
]
_CLOCK = re.compile(
    r"(?:^|[T, ]+)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?[a-z]{0,4} ?"
    r"(?:([-+])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(:\d\d(?:\.\d+)? ?(?:[ap]m)?) ?[a-z]{0,4} ?[-+]\d\d:?(?:\d\d)? *$", re.I)
_DATE_NAME = re.compile(r"date|datum|fecha|(?:date_?time|time_?stamp)|yyyymm(?:dd)?|year_?month")
_YEAR_NAME = re.compile(r"years?|yr|yyyy|jahr|ann[ée]e|año")
_STEP_NAME = re.compile("time|t|day|month|period")
_DATE_WORD = re.compile("dt|ymd|[fw]y")
_CLOCK_NAME = re.compile("time|clock|zeit|uhrzeit|hora|heure|hour")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_TWO_YEARS = re.compile(r"(\d{4}) ?[-/\N{EN DASH}] ?(?:\d\d)?(\d\d)")
_SERIAL_DAYS = (10_000, 80_000)  # a spreadsheet's numbers for 1927 to 2119
_SAMPLE = 20
_FIRST_ROWS = 400  # a year of days, since winter may be written without an offset
_BLANK = ("", "None", "nan", "NaT", "<NA>")


def _match(day: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(day) for spelling in _SPELLINGS)), None)


def _split(text: str) -> tuple[str, float]:
    """The day as it is written, and the seconds from its start in UTC."""
    clock = _CLOCK.search(text) if ":" in text else None
    if clock is None:
        return text, 0.0
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    zone = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return text[: clock.start()], (hours * 60 + int(minute) - zone) * 60 + float(second or 0)


def _spans_years(text: str) -> bool:
    """A season or a financial year, such as 2019/20."""
    match = _TWO_YEARS.fullmatch(text)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def is_date(text: str) -> bool:
    return _match(_split(text)[0]) is not None or _spans_years(text)


def _calendar(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> Times:
    """NaT where there is no such day."""
    if (year < 100).all():  # two digits: neighbouring rows are less than 50 years apart
        year = np.unwrap(year, period=100).astype(np.int64)
        year += 1969 + (year.max() - 69) % 100 - year.max()
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    days[(month < 1) | (month > 12) | (days.astype("M8[M]") != months)] = "NaT"
    return days.astype("M8[us]")


def _unevenness(times: Times) -> float:
    steps = np.diff(np.unique(times)).astype(float)
    return float(steps.max() / steps.min()) if len(steps) else 1.0


def _is_monotone(times: Times) -> bool:
    return bool((times[1:] >= times[:-1]).all() or (times[1:] <= times[:-1]).all())


def _are_months(times: Times) -> bool:
    """Whether dates such as Jan-21 run as months or quarters do. Days would leap by years."""
    steps = np.abs(np.diff(times)) / np.timedelta64(1, "D")
    return _is_monotone(times) and (not len(steps) or bool(np.median(steps) < 200))


def _choose_reading(name: Any, example: str, readings: list[Times]) -> Times:
    """Day first or month first: the one that fits, or else the evener if their order is one."""
    fitting = [times for times in readings if not np.isnat(times).any()]
    if len(fitting) < 2:
        return min(readings, key=lambda times: np.isnat(times).sum())
    best, other = sorted(fitting, key=_unevenness)
    same_order = np.array_equal(best.argsort(kind="stable"), other.argsort(kind="stable"))
    plain = _unevenness(best) < max(1.2, _unevenness(other) / 10)
    if np.array_equal(best, other) or (same_order and plain):
        return best
    raise InputError(
        "It is not clear whether the dates of {name!r}, such as {example!r}, start with the day "
        "or the month. Use {remedy}.",
        name=name,
        example=example,
        remedy=_EITHER_ORDER,
    )


def _fields(day: str) -> tuple[int, int, int, bool]:
    """Year, month and day, and whether the last two may be the other way round."""
    match = _match(day)
    if match is None:
        return 0, 0, 0, False
    found = match.groupdict()
    if "w" in found:
        fourth = date(min(max(int(found["y"]), 2), 9998), 1, 4)  # always in the first week
        monday = fourth + timedelta(7 * (int(found["w"]) - 1) - fourth.weekday())
        return monday.year, monday.month, monday.day, False
    if "a" in found:
        return int(found["y"]), int(found["b"]), int(found["a"]), True
    month = found.get("m") or str(3 * int(found["q"]) - 2)
    return (
        int(found["y"]),
        int(_MONTHS.get(month[:3].lower(), month)),
        int(found.get("d") or 1),
        False,
    )


def _from_texts(name: Any, cells: Any, dayfirst: bool | None) -> Times:
    import pandas as pd

    if re.match(r"\d{4}-\d\d-\d\d", str(cells[0])):
        quick = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        if not quick.hasnans:
            return np.asarray(quick.tz_localize(None), "M8[us]")
    days, seconds = zip(*(_split(str(cell).strip()) for cell in cells), strict=True)
    codes, distinct = pd.factorize(np.array(days, object))
    if all(_spans_years(text) for text in distinct if text not in _BLANK):
        distinct = np.array([f"{text[:4]}-01" for text in distinct], object)
    year, month, day, is_open = np.array([_fields(text) for text in distinct]).T
    times = _calendar(year, month, day)
    if _SHORT_MONTH.fullmatch(distinct[0]) and not _are_months(times):
        raise InputError(
            "It is not clear whether {example!r} in {name!r} ends in a day or a year. Write the "
            "years with four digits, or keep the rows in their order with {remedy}.",
            example=distinct[0],
            name=name,
            remedy=OWN_ORDER,
        )
    if is_open.any():
        swapped = np.where(is_open, _calendar(year, day, month), times)
        if dayfirst is None:
            times = _choose_reading(name, distinct[0], [times, swapped])
            year_first = _calendar(day, month, year) if year.max() < 100 else times
            if _is_monotone(year_first) and not _is_monotone(times):
                raise ValueError(
                    f"The dates of {name!r}, such as {distinct[0]!r}, may start with the year. "
                    "Write the years with four digits."
                )
        elif not dayfirst:
            times = swapped
    return times[codes] + np.round(np.array(seconds) * 1e6).astype("m8[us]")


def _from_numbers(numbers: NDArray[Any]) -> Times | None:
    """Years, 202401, 20240131, a spreadsheet's days, or seconds or milliseconds from 1970."""
    if not (known := np.isfinite(numbers)).all():
        some = _from_numbers(numbers[known]) if known.any() else None
        if some is None:
            return None
        times = np.full(len(numbers), "NaT" if some.dtype.kind == "M" else np.nan, some.dtype)
        times[known] = some
        return times
    low, high = numbers.min(), numbers.max()
    whole = numbers.astype(np.int64)
    if (whole == numbers).all():
        for scale in (10_000, 100, 1):
            if low * scale >= 1000_00_00 and high * scale < 2300_00_00:
                full = whole * scale + {10_000: 101, 100: 1, 1: 0}[scale]
                return _calendar(full // 10_000, full // 100 % 100, full % 100)
    if _SERIAL_DAYS[0] <= low and high < _SERIAL_DAYS[1]:
        return np.datetime64("1899-12-30", "us") + np.round(numbers * 86_400).astype("m8[s]")
    for per_second in (1, 1000):
        if low >= 1e8 * per_second and high < 1e10 * per_second:
            return np.round(numbers * (1e6 / per_second)).astype("M8[us]")
    return numbers if low >= 1000 and high < 2300 else None  # years with fractions


def _sample(values: NDArray[Any]) -> list[str]:
    texts = (str(cell).strip() for cell in values[:: 1 + len(values) // _SAMPLE])
    return [text for text in texts if text not in _BLANK]


def local_times(name: Any, column: Any, dayfirst: bool | None = None) -> Times | None:
    """What the local clock showed, if the column holds dates with a zone or an offset."""
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "tz", None) is not None:
        return np.asarray(column.array.tz_localize(None))
    if getattr(dtype, "time_zone", None) is not None:
        return np.asarray(column.dt.replace_time_zone(None))
    if not holds_dates(column) or (cells := np.asarray(column)).dtype.kind == "M":
        return None
    if not any(_OFFSET.search(str(cell)) for cell in cells[:_FIRST_ROWS]):
        return None
    texts = np.array([_OFFSET.sub(r"\1", str(cell)) for cell in cells], object)
    return _from_texts(name, texts, dayfirst)


def as_dates(name: Any, column: Any, dayfirst: bool | None = None) -> Times | None:
    """The dates of a column that holds them as dates, periods or text.

    Zones become UTC. But dates at one time of day only name days, which UTC could change.
    """
    times = _as_instants(name, column, dayfirst)
    if times is None or (local := local_times(name, column, dayfirst)) is None:
        return times
    known = local[~np.isnat(local)]
    clock = known - known.astype("M8[D]")
    return local if (clock == clock[:1]).all() else times


def _as_instants(name: Any, column: Any, dayfirst: bool | None) -> Times | None:
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "tz", None) is not None:
        return np.asarray(column.array.tz_convert(None))
    if hasattr(dtype, "freq"):
        return np.asarray(column.array.to_timestamp())
    values = np.asarray(column)
    if values.dtype.kind == "M" and values.ndim == 1:
        return values
    return _from_texts(name, values.astype(object), dayfirst) if holds_dates(values) else None


def holds_dates(column: Any) -> bool:
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        return False
    values = np.asarray(column[:: 1 + len(column) // _SAMPLE] if np.ndim(column) == 1 else ())
    if values.dtype.kind not in "OU":
        return values.dtype.kind == "M"
    sample = _sample(values)
    return 2 * sum(map(is_date, sample)) > len(sample)


def names_dates(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(name.strip().lower()))


def _has_word(name: Any, *patterns: re.Pattern[str]) -> bool:
    words = _WORD.findall(str(name))
    return any(pattern.fullmatch(word.lower()) for pattern in patterns for word in words)


def _plain_dates(values: NDArray[Any]) -> Times | None:
    """Numbers that need little help from a name: days of the calendar, or times in even steps."""
    times = _from_numbers(values)
    if times is None or (times != times).any():
        return None
    if values.min() > 1000_00_00 and values.max() < 2300_00_00:
        return times
    steps = np.diff(np.unique(values))
    is_even = len(steps) > 1 and np.mean(steps == steps.min()) > 0.5
    # Repeated years that rise leave the rows as they are, and shuffled ones are measurements.
    orders_rows = len(steps) == len(values) - 1 or (np.diff(values) <= 0).all()
    return times if is_even and orders_rows else None


def _year_last(name: Any, values: NDArray[Any], dayfirst: bool | None) -> Times | None:
    """31012024 or 01312024, which as a number has lost its first zero."""
    years = values % 10_000
    if not ((values > 101_0000) & (values < 3113_0000) & (years >= 1800) & (years < 2200)).all():
        return None
    digits = (f"{value:08.0f}" for value in values)
    return _from_texts(name, [f"{x[:2]}/{x[2:4]}/{x[4:]}" for x in digits], dayfirst)


def holds_clock(name: Any, column: Any) -> bool:
    values = np.asarray(column) if _has_word(name, _CLOCK_NAME) else np.empty(0)
    sample = _sample(values) if values.dtype.kind in "OU" else []
    return len(set(sample)) > 1 and all(map(_CLOCK.match, sample))


def _clock_times(columns: Mapping[Any, Any]) -> tuple[list[Any], Times] | None:
    """Seconds, from a column of times of day with no dates. They may run past midnight."""
    for name, column in columns.items():
        if not holds_clock(name, column):
            continue
        texts = [str(cell).strip() for cell in np.asarray(column)]
        seconds = np.array([_split(x)[1] if _CLOCK.match(x) else np.nan for x in texts])
        known = ~np.isnan(seconds)
        if not _is_monotone(seconds[known]):
            seconds[known] = np.unwrap(seconds[known], period=86_400)
        if not _is_monotone(seconds[known]):
            raise InputError(
                "{name!r} has times of day that are out of order, and no dates. Add the dates, "
                "or keep the rows in their order with {remedy}.",
                name=name,
                remedy=OWN_ORDER,
            )
        return [name], seconds
    return None


def _numbered_dates(
    columns: Mapping[Any, Any], dayfirst: bool | None
) -> tuple[list[Any], Times] | None:
    """From columns of numbers that are named as dates, or as year, month, day and hour."""
    named = {str(name).strip().lower(): name for name in columns}

    def numbers(key: str) -> NDArray[Any] | None:
        values = np.asarray(columns[named[key]]) if key in named else np.empty(0)
        if values.dtype.kind == "O" and key == "month":
            values = np.array([_MONTHS.get(str(x)[:3].lower(), x) for x in values], object)
        try:
            return values.astype(float) if len(values) else None
        except (TypeError, ValueError):
            return None

    for key in sorted(named, key=lambda key: not _DATE_NAME.fullmatch(key)):
        if not (_DATE_NAME.fullmatch(key) or _YEAR_NAME.fullmatch(key)):
            continue
        if (values := numbers(key)) is None:
            continue
        times = _from_numbers(values)
        if _DATE_NAME.fullmatch(key) and (times is None or (times != times).any()):
            times = (
                other if (other := _year_last(named[key], values, dayfirst)) is not None else times
            )
        if times is None:
            continue
        used = [named[key]]
        if _YEAR_NAME.fullmatch(key) and times.dtype.kind == "M":
            parts = {"quarter": 1, "month": 1, "day": 1, "hour": 0, "minute": 0}
            found: dict[str, Any] = {part: np.full(len(values), x) for part, x in parts.items()}
            for part in parts:
                if (given := numbers(part)) is not None and np.isfinite(given).all():
                    found[part] = given.astype(np.int64)
                    used.append(named[part])
            if values.max() < 2300:  # and none is missing
                month = found["month"] if named.get("month") in used else 3 * found["quarter"] - 2
                first = _calendar(values.astype(np.int64), month, np.ones_like(month))
                minutes = ((found["day"] - 1) * 24 + found["hour"]) * 60 + found["minute"]
                times = first + minutes.astype("m8[m]")
        return used, times
    for key in filter(_STEP_NAME.fullmatch, named):
        if (values := numbers(key)) is None or len(values) < 3:
            continue
        times = (
            _from_numbers(values) if 1000_00 < values.min() <= values.max() < 2300_00_00 else None
        )
        if times is not None and not (times != times).any():
            return [named[key]], times
        steps = np.diff(np.sort(values))  # a measured time would not be evenly spaced
        if key in ("time", "t") and steps[0] > 0 and np.allclose(steps, steps[0], 1e-6, 0):
            return [named[key]], values
    for key, name in named.items():  # such as trade_date
        if _has_word(name, _DATE_NAME, _YEAR_NAME, _DATE_WORD):
            values = numbers(key)
            if values is not None and (times := _plain_dates(values)) is not None:
                return [name], times
    return None


def find_times(
    columns: Mapping[Any, Any], *, dayfirst: bool | None = None, numbered: bool = False
) -> tuple[list[Any], Times] | None:
    """The columns that tell the time, and their times. ``numbered`` lets numbers be dates."""
    dated = {name: as_dates(name, column, dayfirst) for name, column in columns.items()}
    found = {name: times for name, times in dated.items() if times is not None}
    if not found:
        return (_numbered_dates(columns, dayfirst) if numbered else None) or _clock_times(columns)
    whole = {name: t for name, t in found.items() if not np.isnat(t).any() and t[0] != t[-1]}
    name, times = next(iter((whole or found).items()))
    if len(whole) > 1 and not _is_monotone(times):
        orders = [np.argsort(other, kind="stable") for other in whole.values()]
        if not all(np.array_equal(orders[0], order) for order in orders):
            raise InputError(
                "The dates of {names} put the rows in different orders. {remedy}.",
                names=list(whole),
                remedy=Remedy(
                    "Make one the index, or name it with read_series(time=)", "Name one with --time"
                ),
            )
    for other, column in columns.items():  # the time of day, in a column of its own
        values = np.asarray(column) if other not in found else np.empty(0)
        sample = _sample(values) if values.dtype.kind in "OU" else []
        if sample and all(map(_CLOCK.match, sample)) and len(np.unique(times)) < len(times):
            seconds = np.array([_split(str(cell).strip())[1] for cell in values])
            return [*found, other], times + np.round(seconds * 1e6).astype("m8[us]")
    return [name, *(other for other in found if other != name)], times

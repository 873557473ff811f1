"""From the distinct values of a column to its levels: which are missing, and which are one.

Values in memory are taken as they are, except for genotypes and numbers held as text. Text that
was ``typed`` into a file is also freed of stray spaces and differences in letter case.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any
from unicodedata import normalize

import numpy as np

from tuplestat._data._factors import Levels

_SPREADSHEET_ERRORS = ["#n/a", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!"]
_SPREADSHEET_ERRORS += ["#spill!", "#calc!"]
MISSING_TEXT = frozenset(
    ["", "na", "n/a", "n.a.", "#na", "<na>", "nan", "null", ".", "?", *_SPREADSHEET_ERRORS]
)
# These can be real levels, but not of a column whose other values are numbers or genotypes.
NO_CALL_TEXT = MISSING_TEXT | {"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "none", "./.", ".|."}
NO_CALL_TEXT |= {"nocall", "no call", "no_call", "no-call"}
TYPED_NO_CALL_TEXT = NO_CALL_TEXT | {"missing", "unknown", "nd", "undetermined"}

# The letter of each heterozygote, in files that give a call one letter.
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}

HAPLOID = " (haploid)"

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE = re.compile(r"[+-]?[0-9]{1,100}")
_LETTER, _ALLELE = "([ABCDGINT0.?-])", "(INS|DEL|[ACGT]+|[BDIN.?-]|[0-9])"
_LETTER_PAIR = re.compile(f"{_LETTER}[ _:]?{_LETTER}")
_SLASHED_PAIR = re.compile(f"{_ALLELE} ?[/|] ?{_ALLELE}")
_NUMBERED_PAIR = re.compile("[1-9][0-9]* ?[ /|:_] ?[1-9][0-9]*")
_GENOTYPE_WORD = re.compile(r"allele|zygo|\b(het|hom)(ero|o)?\b")
_NO_CALL_MARK = re.compile(r"0+( ?[ /|:_] ?0+)?|[unx*]|invalid|fail(ed)?|no ?amp\w*")


def parse_number(text: str) -> int | float | None:
    if _WHOLE.fullmatch(text):
        return int(text)
    return plain_value(float(text)) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def plain_value(value: Any) -> Any:
    """A bool, int, float or str that can be stored and shown; None if the value is missing."""
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (int, str, bool):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, Number) and not isinstance(value, complex):
        number = float(value)  # type: ignore[arg-type]
        if number != number:
            return None
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return str(value)


def cell_text(value: Any) -> str:
    value = plain_value(value)
    return "" if value is None else str(value).strip()


def genotype_label(alleles: Iterable[str]) -> str:
    """One spelling for a genotype from any source: AG, but A/ATT and 1/2."""
    ordered = sorted(alleles)
    if len(ordered) == 1:
        return ordered[0] + HAPLOID
    letters = all(len(allele) == 1 and allele.isalpha() for allele in ordered)
    return ("" if letters else "/").join(ordered)


def _alleles_of(text: str) -> tuple[str, ...] | None:
    match = _LETTER_PAIR.fullmatch(text.upper()) or _SLASHED_PAIR.fullmatch(text.upper())
    return match.groups() if match else None


def is_iupac(texts: Collection[Any]) -> bool:
    """Whether these are two or three of a SNP's calls, at one letter each."""
    letters = {str(text).upper() for text in texts}
    return len(letters) > 1 and any(letters <= {code, *pair} for code, pair in IUPAC.items())


def stray_calls(levels: Sequence[Any]) -> list[str]:
    """The one or two words in a column that otherwise holds the genotypes of a SNP."""
    texts = [str(level) for level in levels]
    pairs = [pair for text in texts if (pair := _alleles_of(text)) and set(pair) <= set("ABCDGIT")]
    if len({*pairs}) >= 2 and len({allele for pair in pairs for allele in pair}) == 2:
        strays = [text for text in texts if not _alleles_of(text)]
    elif is_iupac(letters := [text for text in texts if len(text) == 1]) and len(letters) == 3:
        strays = [text for text in texts if len(text) > 1]
    elif len({"0", "1", "2"}.intersection(texts)) >= 2:
        strays = [text for text in texts if text not in ("0", "1", "2")]
        if any(parse_number(text.strip("<>=+ ")) is not None for text in strays):  # counts
            return []
    else:
        return []
    return strays if len(strays) <= 2 else []


def doubtful_no_call(levels: Sequence[Any]) -> Any:
    """A mark of no call, such as 0/0 or U, beside genotypes that are not pairs of bases."""
    marks = [level for level in levels if _is_mark(str(level).strip().lower())]
    calls = [str(level).strip().lower() for level in levels if level not in marks]
    if not marks or len(calls) < 2:
        return None
    numbered = all(map(_NUMBERED_PAIR.fullmatch, calls)) or (
        all(re.fullmatch("[1-4]{2}", call) for call in calls) and len(set("".join(calls))) == 2
    )
    crossed = "h" in calls and set(calls) <= set("ahbcd")  # C and D are dominant calls
    worded = len(calls) <= 3 and any(map(_GENOTYPE_WORD.search, calls))
    return marks[0] if numbered or crossed or (worded and str(marks[0]) != "0") else None


def _is_mark(text: str) -> bool:
    return text != "none" and (text in TYPED_NO_CALL_TEXT or bool(_NO_CALL_MARK.fullmatch(text)))


def _as_genotypes(texts: Sequence[str], no_call: frozenset[str]) -> list[str | None] | None:
    """The one spelling of each text, if they are genotypes and no-calls. Strays are kept."""
    called = [text for text in texts if text.lower() not in no_call and text.upper() not in "0N"]
    if is_iupac(called) and all(len(text) == 1 for text in called):
        return [text.upper() if text in called else None for text in texts]
    pairs = {text: _alleles_of(text) for text in called}
    if not all(pairs.values()) and not (any(pairs.values()) and stray_calls(called)):
        return None
    alleles = {allele for pair in pairs.values() if pair for allele in pair}
    # 0 is an allele in VCF's 0/1, and no call among letters.
    unknown = set("N.?0") if any(map(str.isalpha, alleles - {"N"})) else set("N.?")
    # A dash is a deletion if it pairs with the one other allele, and otherwise no call.
    real = alleles - unknown - {"-"}
    if len(real) == 1 and any(pair and set(pair) == {"-", *real} for pair in pairs.values()):
        pairs |= {text: ("-", "-") for text in texts if text == "--"}
    else:
        unknown.add("-")
    if not alleles - unknown:
        return None
    labels = {
        text: text if pair is None else None if unknown & set(pair) else genotype_label(pair)
        for text, pair in pairs.items()
    }
    return [labels.get(text) for text in texts]


def _one_spelling(texts: Sequence[str], keys: Sequence[Any]) -> list[Any]:
    """Texts with the same key take the first of their spellings; those with no key are None."""
    spelling: dict[Any, str] = {}
    for text, key in sorted(zip(texts, keys, strict=True), key=lambda pair: pair[0]):
        spelling.setdefault(key, text)
    return [None if key is None else spelling[key] for key in keys]


def _read_texts(texts: Sequence[str], typed: bool) -> list[Any]:
    bare = [" ".join(normalize("NFKC", text).split()) for text in texts]
    no_call = TYPED_NO_CALL_TEXT if typed else NO_CALL_TEXT
    called = [text for text in bare if text.lower() not in no_call]
    if "00" in called and all(re.fullmatch("00|[1-4]{2}", text) for text in called):
        return ["/".join(sorted(t)) if t in called and t != "00" else None for t in bare]
    if all(parse_number(text) is not None for text in called):
        numbers = [parse_number(text) for text in bare]
        if not any(re.match("0[0-9]", text) for text in called):  # 01 is a code, not a number
            if typed:
                return numbers
            return [None if n is None else text for text, n in zip(texts, numbers, strict=True)]
    spelt = set(called) - {"0", "00"}
    if len(spelt) > 1 and len({x.lower() for x in spelt}) == 1 and len(min(spelt)) <= 3:
        # In AA, Aa and aa the letter case is the allele.
        return _one_spelling(bare, ["".join(sorted(t)) if t in spelt else None for t in bare])
    genotypes = _as_genotypes(bare, no_call)
    if genotypes is not None and (
        typed or all(t == t.upper() or not _alleles_of(t) or "/" in t or "|" in t for t in called)
    ):
        return genotypes if typed else _one_spelling(texts, genotypes)
    if typed:
        return _one_spelling(bare, [None if t.lower() in MISSING_TEXT else t.lower() for t in bare])
    return [text if stripped else None for text, stripped in zip(texts, bare, strict=True)]


def read_values(values: Iterable[Any], typed: bool = False) -> list[Any]:
    """The label of each of a column's distinct values, or None where it means missing."""
    labels = [plain_value(value) for value in values]
    texts = [label for label in labels if isinstance(label, str)]
    if not texts:
        return labels
    meaning = dict(zip(texts, _read_texts(texts, typed), strict=True))
    numbers = {str(label): label for label in labels if isinstance(label, int | float)}
    meaning |= {text: numbers[text] for text in texts if text in numbers}  # "1" beside 1
    return [meaning[label] if isinstance(label, str) else label for label in labels]


def sort_levels(labels: Sequence[Any]) -> tuple[Levels, list[int]]:
    """The levels in order, numbers before text, and the stored code of each label."""
    levels = sorted(set(labels) - {None}, key=lambda label: (isinstance(label, str), label))
    codes = {None: 0} | {level: code for code, level in enumerate(levels, 1)}
    return tuple(levels), [codes[label] for label in labels]


@lru_cache(maxsize=4096)
def _levels_of_texts(values: tuple[str | None, ...], typed: bool) -> tuple[Levels, list[int]]:
    return sort_levels(read_values(values, typed))


def find_levels(values: Sequence[Any], typed: bool = False) -> tuple[Levels, list[int]]:
    """``sort_levels`` of ``read_values``. A wide table repeats a few sets of genotypes."""
    if len(values) <= 8 and all(type(value) is str or value is None for value in values):
        return _levels_of_texts(tuple(values), typed)
    return sort_levels(read_values(values, typed))


def label_key(label: Any) -> Any:
    """What is compared when the user names a label, so that "-9" finds -9 and "Case" finds case."""
    label = plain_value(label)
    if not isinstance(label, str):
        return label
    text = label.strip().lower()
    number = parse_number(text)
    return {"true": True, "false": False}.get(text, text) if number is None else number

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from reference.studies import calls_of
from tuplestat._data._prepare import prepare_study
from tuplestat._data._recode import encode

N = 120
RNG = np.random.default_rng(0)
X = RNG.integers(0, 3, (N, 4))
Y = RNG.permutation(np.arange(N) % 2)
GAPS = RNG.random(X.shape) < 0.08
WORDS = np.array(["AA", "AG", "GG"], object)[X]


def frame(**extra):
    return pd.DataFrame(X, columns=list("abcd")).assign(**extra)


def codes(study):
    return study.factors.codes(range(len(study.names))).T


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


COMPLETE = {
    **{dtype: X.astype(dtype) for dtype in ("i1", "u2", ">i4", ">f8", "f2", "g", "U1", "S3", "O")},
    "strided": np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2],
    "reversed rows": X[::-1].copy()[::-1],
    "reversed columns": X[:, ::-1].copy()[:, ::-1],
    "unaligned": unaligned(X),
    "lists": X.tolist(),
    "from 1": X + 1,
    "from -1": X - 1,
    "huge": X + 2**62,
    "halves": X / 2,
    "negative zero": np.where(X == 0, -0.0 * (np.arange(N) % 2 - 0.5)[:, None], X),
    "words": WORDS,
    "long words": np.array(["absent", "heterozygous", "homozygous"])[X],
    "string dtype": WORDS.astype(np.dtypes.StringDType()),
    "letter case is the allele": np.array(["AA", "Aa", "aa"])[X],
    "dates": X.astype("M8[ns]"),
    "records": frame().to_records(index=False),
    "repeated index": frame().set_axis([7] * N),
    "mixed frame": frame().astype({"a": "f4", "b": "category", "c": "Int8", "d": str}),
    "polars": pl.DataFrame(X).cast({"column_1": pl.String, "column_2": pl.Float32}),
}
WITH_GAPS = {
    "nan": np.where(GAPS, np.nan, X),
    "int8": np.where(GAPS, -127, X).astype(np.int8),
    "none": np.where(GAPS, None, X),
    "pd.NA": np.where(GAPS, np.array(pd.NA), WORDS),
    "empty text": np.where(GAPS, "", WORDS),
    "NA among numbers": np.where(GAPS, "NA", X.astype(str)),
    "lists of words": np.where(GAPS, np.nan, WORDS).tolist(),
    **{f"masked {t}": np.ma.array(X.astype(t), mask=GAPS) for t in ("i1", "i2", "i8", "f4", "U1")},
    **{
        f"pandas {t}": frame().astype(t).mask(GAPS)
        for t in ("Int64", "Float32", "category", "string", "int8[pyarrow]")
    },
    "polars": pl.DataFrame(np.where(GAPS, np.nan, X)).fill_nan(None).cast(pl.Int8),
    **{
        f"polars {t}": pl.DataFrame(np.where(GAPS, None, WORDS).tolist(), orient="row").cast(t)
        for t in (pl.String, pl.Categorical)
    },
}


@pytest.mark.parametrize("form", COMPLETE)
def test_every_form_gives_the_same_codes(form):
    assert np.array_equal(codes(prepare_study(COMPLETE[form], Y)), X + 1)


@pytest.mark.parametrize("form", WITH_GAPS)
def test_every_form_of_missing(form):
    assert np.array_equal(codes(prepare_study(WITH_GAPS[form], Y)), (X + 1) * ~GAPS)


def test_booleans_keep_their_labels_beside_numbers():
    study = prepare_study(frame(e=X[:, 0] > 0, f=X[:, 1] % 2), Y)
    assert repr([study.factors.levels(j) for j in (4, 5)]) == "[(False, True), (0, 1)]"


@pytest.mark.parametrize("code", [-9, -1, 9, -127.0])
def test_a_likely_missing_code_is_asked_about(code):
    coded = np.where(GAPS, code, X)
    with pytest.raises(ValueError, match=f"missing={code:g}"):
        prepare_study(coded, Y)
    assert np.array_equal(codes(prepare_study(coded, Y, missing=code)), (X + 1) * ~GAPS)
    assert code in prepare_study(coded, Y, missing=[]).factors.levels(0)


def test_minus_one_in_a_rare_snp_is_asked_about_too():
    with pytest.raises(ValueError, match=r"'e'.*missing=-1"):
        prepare_study(frame(e=np.where(GAPS[:, 0], -1, X[:, 0] % 2)), Y)


def test_missing_zero_spares_the_controls():
    study = prepare_study((X + 1) * ~GAPS, Y, missing=0)
    assert study.n_controls == N // 2
    assert np.array_equal(codes(study), (X + 1) * ~GAPS)


def test_genotype_spellings_merge_but_other_words_do_not():
    words = pd.DataFrame(
        {"snp": ["AG", "GA", "A/G", "GG"] * 30, "area": ["NA", "EU", "eu", "missing"] * 30}
    )
    factors = prepare_study(words, Y).factors
    assert factors.n_levels.tolist() == [2, 4]


@pytest.mark.parametrize(
    "labels",
    [
        (0, 2),
        (1, 2),
        (-1, 1),
        (False, True),
        (0.0, 1.0),
        ("Control", "Case"),
        ("no", "yes"),
        ("0", "1"),
        ("healthy", "asthma"),
    ],
)
def test_response_codings(labels):
    y = [labels[k] for k in Y]
    for form in (
        y,
        np.array(y),
        pd.Series(y, dtype="category"),
        pl.Series(y),
        np.array(y)[:, None],
    ):
        study = prepare_study(X, form)
        assert (study.control, study.case) == labels
        assert np.array_equal(study.is_case, Y == 1)


def test_case_names_an_unclear_label():
    y = np.array(["F", "M"])[Y]
    with pytest.raises(ValueError, match="'F' or 'M'"):
        prepare_study(X, y)
    assert np.array_equal(prepare_study(X, y, case="F").is_case, Y == 0)
    assert np.array_equal(prepare_study(X, Y, case="0").is_case, Y == 0)


def test_named_columns_are_not_factors_and_dropped_subjects_are_reported():
    site = np.array(["x", "y"], object)[np.arange(N) // 60]
    site[np.flatnonzero(Y)[-3:]] = "only cases"
    status = np.where(np.arange(N) < 2, np.nan, Y)
    data = frame(status=status, site=site, family=np.arange(N) // 2 * 10)
    study = prepare_study(data, "status", strata="site", groups="family", exclude="b")
    kept = (site != "only cases") & (np.arange(N) >= 2)
    assert study.names == ("a", "c", "d")
    assert np.array_equal(study.rows, np.flatnonzero(kept))
    assert np.array_equal(codes(study), X[kept][:, [0, 2, 3]] + 1)
    assert [study.strata_labels[code] for code in study.strata] == site[kept].tolist()
    assert np.array_equal(study.groups, np.unique(data.family[kept], return_inverse=True)[1])
    assert "2 subjects with no response" in study.notes[0]
    assert study.notes[1] == "Left out 3 subjects in strata with only cases or only controls."

    revised = prepare_study(pickle.loads(pickle.dumps(study)), among=["d", "a"], case=0)
    assert revised.names == ("a", "d")
    assert np.array_equal(revised.is_case, ~study.is_case)
    assert np.array_equal(revised.strata, study.strata)
    assert np.array_equal(revised.rows, study.rows)
    assert np.array_equal(prepare_study(study, groups=data.family).groups, study.groups)
    assert prepare_study(study) is study


def test_many_groups():
    families = np.arange(1000)[::-1] // 2 * 7
    study = prepare_study(np.arange(1000)[:, None] % 3, np.arange(1000) % 2, groups=families)
    assert np.array_equal(study.groups, families // 7)


def test_unusable_columns_are_left_out_with_the_reason():
    quarter = np.where(np.arange(N) < N // 4, np.nan, X[:, 0])
    data = frame(flat=1, quarter=quarter, sparse=np.where(np.arange(N) <= N // 4, np.nan, X[:, 0]))
    data = data.assign(who=[f"s{i}" for i in range(N)], status=Y)
    study = prepare_study(data, data.status)
    assert study.names == (*"abcd", "quarter")
    assert set(study.left_out) == {"flat", "sparse", "who", "status"}
    with pytest.raises(ValueError, match="more than 25%"):
        study.positions(["sparse"])


def test_continuous_columns_are_refused_or_cut_at_quantiles():
    age = np.random.default_rng(1).normal(size=N)
    data = frame(age=age, tied=np.minimum(age, np.quantile(age, 0.4)))
    with pytest.raises(ValueError, match=r"'age', 'tied'.*bins="):
        prepare_study(data, Y)
    with pytest.raises(ValueError, match="'age'"):
        prepare_study(data[:20], Y[:20])
    assert prepare_study(data, Y, exclude=["age", "tied"]).names == tuple("abcd")
    study = prepare_study(data, Y, bins=2)
    assert np.array_equal(codes(study)[:, :5], np.c_[X, age > np.median(age)] + 1)
    assert study.factors.n_levels[5] == 2
    by_name = prepare_study(data, Y, bins={"age": 4, "a": 2}, exclude="tied")
    assert by_name.factors.level_counts()[4].tolist() == [0, 30, 30, 30, 30]
    assert by_name.factors.n_levels.tolist() == [2, 3, 3, 3, 4]


def test_a_missing_code_does_not_count_towards_the_limit_on_levels():
    many = np.arange(N) % 33
    study = prepare_study(frame(many=many), Y, missing=32)
    assert calls_of(study)["many"] == [None if level == 32 else level for level in many]


def test_new_subjects_are_coded_by_the_old_levels():
    old = pd.DataFrame({"snp": WORDS[:, 0], "age": np.arange(N) + 0.5, "n": X[:, 1]})
    study = prepare_study(old, Y, bins=2)
    new = pd.DataFrame({"n": [2.0, np.nan, 7], "age": [3, 500, None], "snp": ["GA", "TT", "GG"]})
    levels = [study.factors.levels(j) for j in range(3)]
    found = encode(new, study.names, levels, bin_edges=study.bin_edges)
    assert found.tolist() == [[2, 0, 3], [1, 2, 0], [3, 0, 0]]
    assert np.array_equal(
        encode(study, study.names, levels, bin_edges=study.bin_edges).T, codes(study)
    )


@pytest.mark.parametrize(
    ("data", "y", "options", "message"),
    [
        (X, X[:, 0], {}, "binary"),
        (X, Y * 0, {}, "both cases and controls"),
        (X, Y[1:], {}, "120 rows but y has 119"),
        (X, None, {}, "y is needed"),
        (X, X[:, :2], {}, "one value a subject"),
        (X, Y, {"case": 5}, "not a label"),
        (X, Y, {"strata": Y}, "No stratum"),
        (X, Y, {"among": [True, False, True, True]}, "names of columns"),
        (X, Y, {"bins": 1}, "at least 2"),
        (X[:, 0], Y, {}, "shape"),
        (X[:0], Y[:0], {}, "no subjects"),
        (X[:, :0], Y, {}, "no columns"),
        (X * 0, Y, {}, "No factor is left"),
        ([[0, 1], [1]], [0, 1], {}, "differ in length"),
        ("study.csv", Y, {}, "read_study"),
        (np.broadcast_to(0, (10**7 + 1, 1)), Y, {}, "at most 10,000,000"),
        (np.where(GAPS, np.inf, X), Y, {}, "inf"),
        (frame(), Y, {"among": ["aa"]}, "Did you mean 'a'"),
        (frame(), "status", {}, "no column named 'status'"),
        (frame().set_axis(list("aabc"), axis=1), Y, {}, "named 'a'"),
        (frame(e=[[0]] * N), Y, {}, "'e' cannot be a factor"),
        (frame(e=[f"town{i % 40}" for i in range(N)]), Y, {"bins": 3}, "32 levels: 'e'"),
        (frame(), pd.Series(Y)[::-1], {}, "different orders"),
    ],
)
def test_refusals(data, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prepare_study(data, y, **options)

import numpy as np
import pytest

from reference.studies import calls_of
from tuplestat._data._prepare import prepare_study
from tuplestat.mdr._scoring._sorted_planes import reordered


def random_study(rng, n, p):
    X = rng.integers(0, rng.integers(2, 33, p), (n, p)).astype(float) * 3
    X[:2] = [[0], [3]]
    X[2:][rng.random((n - 2, p)) < 0.03] = np.nan
    return X, prepare_study(X, np.arange(n) % 2, missing=[])


@pytest.mark.parametrize("n", [20, 64, 65, 511, 2100])
def test_planes_codes_and_counts_agree_with_the_input(cpu_path, n):
    rng = np.random.default_rng(n)
    X, study = random_study(rng, n, 12)
    expected = np.where(np.isnan(X), None, X).T.tolist()
    assert list(calls_of(study).values()) == expected
    factors, mask = study.factors, rng.random(n) < 0.5
    counts = factors.level_counts(mask)
    for j, codes in enumerate(factors.codes(range(12))):
        assert [(None, *factors.levels(j))[code] for code in codes] == expected[j]
        assert counts[j].tolist() == np.bincount(codes[mask], minlength=counts.shape[1]).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_take_is_indexing(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 400))
    factors = random_study(rng, n, 9)[1].factors
    codes, columns = factors.codes(range(9)), rng.integers(0, 9, 5)
    for subjects in (rng.integers(0, n, 2 * n), rng.random(n) < 0.97, np.arange(n)):
        taken = factors.take(columns, subjects)
        assert np.array_equal(taken.codes(range(5)), codes[columns][:, subjects])
        assert taken.levels(4) == factors.levels(columns[4])
    kept, subjects = np.arange(9) != seed, rng.random(n) < 0.9
    taken = factors.take(kept, subjects, overwrite=True)
    assert np.array_equal(taken.codes(range(len(taken))), codes[kept][:, subjects])


def test_positions_out_of_range_are_refused():
    factors = random_study(np.random.default_rng(0), 30, 3)[1].factors
    with pytest.raises(IndexError):
        factors.codes([3])
    with pytest.raises(IndexError):
        factors.take(subjects=[-1])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(67, 2051), (2563, 9)])
def test_vector_packing_across_tiles_and_with_stray_values(cpu_path, shape, dtype, order):
    X = np.random.default_rng(0).integers(0, 3, shape)
    X[:3] = [[0], [1], [2]]
    X[-1, -1] = X[5, 3] = 3
    factors = prepare_study(X.astype(dtype, order=order), np.arange(len(X)) % 2).factors
    assert np.array_equal(factors.codes(range(shape[1])).T, X + 1)
    assert factors.levels(3) == (0, 1, 2, 3)


@pytest.mark.parametrize("order", "CF")
def test_threads_pack_and_sort_a_wide_matrix_in_parts(order):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (1100, 6200), np.int8), np.arange(1100) % 2
    X[7, 6199] = 3
    factors = prepare_study(np.asarray(X, order=order), y, workers=3).factors
    assert np.array_equal(factors.codes(range(6200)).T, X + 1)

    subjects = rng.permutation(1100)
    before, after = (
        np.unpackbits(planes.view(np.uint8), axis=1, bitorder="little")
        for planes in (factors.planes, reordered(factors.planes, subjects, workers=3))
    )
    assert np.array_equal(after[:, :1100], before[:, subjects])
    assert not after[:, 1100:].any()

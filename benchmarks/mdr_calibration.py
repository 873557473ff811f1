"""Coverage of MDR's intervals and the size of its tests, by simulation.

    python benchmarks/mdr_calibration.py [PART ...] [--scale 1.0]

The parts are tables, studies, winners, leaders, permutation, uneven and covariance. ``--scale``
multiplies the numbers of replicates. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from pathlib import Path

import _timing  # noqa: F401  (one BLAS thread)
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from reference import mdr_intervals
from reference.mdr_population import Population
from tuplestat import mdr
from tuplestat.mdr._inference._count_profile import CountProfile
from tuplestat.mdr._inference._listing import Listing

LEAST_COVERAGE = 0.935
MOST_WIDTH = 1.1
SLACK = 1e-9

EFFECTS = {
    "null": {},
    "weak": {"interaction": 0.15},
    "strong": {"interaction": 0.8},
    "main effect": {"main_effect": 0.7},
}
DESIGNS = {
    "plain": {},
    "N = 300, 20% cases": {"n": 300, "prevalence": 0.2},
    "linked, 2% missing": {"linkage": 0.8, "missing": 0.02},
    "penalty (1, 2), 30% cases": {"penalty": (1, 2), "prevalence": 0.3},
    "8 strata": {"n_strata": 8},
    "200 strata of 5": {"n_strata": 200},
    "200 families of 5": {"family_sizes": (5,)},
    "40 families of 2 to 30": {"n": 480, "family_sizes": (2, 4, 8, 16, 30)},
    "all together": {
        "linkage": 0.5,
        "missing": 0.02,
        "penalty": (2, 3),
        "prevalence": 0.4,
        "n_strata": 3,
        "family_sizes": (1, 2, 6),
    },
}
# The causal pair, half of it, a neighbour, a superset, and noise.
NAMED = [(0, 1), (0,), (0, 2), (0, 1, 10), (20, 21)]


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def percent(share):
    return f"{100 * share:.1f}"


def covers(interval, truth):
    low, high = interval
    return (low - SLACK <= truth) & (truth <= high + SLACK)


def cell_laws(order, frequency, accuracy, rng):
    """Cells' shares of the controls and of the cases, at a given true balanced accuracy."""
    genotype = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])
    law = np.prod(list(product(genotype, repeat=order)), axis=1)
    while True:
        tilt = rng.standard_normal(len(law)) if rng.random() < 0.5 else rng.random(len(law)) < 0.5
        tilt = tilt - law @ tilt
        if np.abs(tilt).max() > 1e-9:
            break
    low, high = 0.0, 50.0
    for _ in range(40):
        middle = (low + high) / 2 * (accuracy > 0.5)
        laws = law * np.exp(np.outer((-middle, middle), tilt) - middle * np.abs(tilt).max())
        laws /= laws.sum(1, keepdims=True)
        error = 2 * laws.min(0).sum()
        low, high = (middle, high) if 1 - error / 4 < accuracy else (low, middle)
    return laws, error


def draw_tables(laws, sizes, shape, rng):
    draws = [rng.multinomial(size, law, shape) for size, law in zip(sizes, laws, strict=True)]
    return np.stack(draws, axis=-1)[..., None, :]


def profile_of(counts):
    n_sets, n_cells = counts.shape[:2]
    first_cell = n_cells * np.arange(n_sets + 1)
    return CountProfile.of(Listing(np.concatenate(counts), first_cell, [(n_cells,)] * n_sets, None))


def tables(scale):
    """Many models at little cost: count tables drawn directly, and the interval that they get."""
    rng, replicates, rows, met = np.random.default_rng(1), int(2000 * scale), [], True
    grid = list(product((400, 2000, 10_000), (0.5, 0.1), (1, 2, 3), (0.1, 0.3, 0.5)))
    for accuracy in (0.5, 0.52, 0.55, 0.65, 0.8):
        coverage, widths = [], []
        for n, share, order, frequency in grid:
            laws, error = cell_laws(order, frequency, accuracy, rng)
            counts = draw_tables(laws, (n - int(n * share), int(n * share)), replicates, rng)
            ours = profile_of(counts).error_interval(0.05)
            plain = mdr_intervals.error_interval(counts[:, :, 0, 1], counts[:, :, 0, 0])
            coverage.append(covers(ours, error).mean())
            widths.append(np.ptp(ours, axis=0).mean() / np.ptp(plain, axis=0).mean())
        met &= min(coverage) >= LEAST_COVERAGE and max(widths) <= MOST_WIDTH
        figures = percent(np.median(coverage)), percent(min(coverage)), f"{max(widths):.3f}"
        rows.append([f"{accuracy:.2f}", *figures])
    print_table(
        f"Named sets: {len(grid)} models a row, {replicates:,} tables each",
        ["True accuracy", "Median coverage", "Least coverage", "Greatest width ratio"],
        rows,
    )

    rows, laws = [], cell_laws(2, 0.3, 0.5, rng)[0]
    for sizes, n_searched in product([(500, 500), (480, 20)], (100, 10_000)):
        winners = []
        for _ in range(int(400 * scale)):
            counts = draw_tables(laws, sizes, n_searched, rng)
            winners.append(counts[(counts[:, :, 0] / sizes).min(-1).sum(-1).argmin()])
        coverage = covers(profile_of(np.array(winners)).error_interval(0.05, n_searched), 2).mean()
        met &= coverage >= LEAST_COVERAGE
        rows.append([f"{sizes[1]} and {sizes[0]}", f"{n_searched:,}", percent(coverage)])
    print_table(
        f"Winners among independent null pairs, {int(400 * scale):,} searches each",
        ["Cases and controls", "Sets", "Coverage"],
        rows,
    )
    return met


def one_study(population, rng):
    """Whether each statement about one simulated study is true."""
    X, y, options = population.draw(rng)
    truth = population.truth(y, options.get("strata"))
    named = mdr.evaluate(X, y, sets=NAMED, rng=rng, workers=1, **options)
    found = mdr.search(X, y, order=2, top=20, rng=rng, workers=1, **options)
    errors = np.array([truth.error(members) for members in NAMED])
    winner = found.sets[0]

    def difference_covered(result, first, second):
        comparison = result.compare(first, second)
        gap = truth.error(comparison.first) - truth.error(comparison.second)
        return covers((comparison.low, comparison.high), gap)

    with warnings.catch_warnings(record=True) as open_ended:
        warnings.simplefilter("always")
        kept = found.confidence_set()
    best = NAMED[0]
    best_kept = kept[found.sets.index(best)] if best in found.sets else bool(open_ended)
    return {
        "Named": [
            *covers(named.confidence_interval(), errors),
            *covers(named.confidence_interval(scale="accuracy"), [*map(truth.accuracy, NAMED)]),
        ],
        "Jointly": [covers(named.confidence_interval(simultaneous=True), errors).all()],
        "Winner": [
            covers(found.confidence_interval(), truth.error(winner))[0],
            covers(found.confidence_interval(scale="accuracy"), truth.accuracy(winner))[0],
            truth.error(winner) < truth.error(()) - SLACK or not found.beats_chance()[0],
        ],
        "Difference": [
            *(difference_covered(named, 0, other) for other in (1, 3, 4)),
            difference_covered(found, 0, -1),
        ],
        "Gain": [
            *covers(named.gain_interval(), [*map(truth.gain, NAMED)]),
            covers(found.gain_interval(), truth.gain(winner))[0],
        ],
        "Confidence set": [best_kept, *named.confidence_set()[[0, 3]]],
        "clt, named": covers(named.confidence_interval(method="clt"), errors)[:1],
        "clt, winner": covers(found.confidence_interval(method="clt"), truth.error(winner))[:1],
    }


def least_coverage(population, replicates, rng):
    """For each kind of statement, the coverage of the one that is true least often."""
    outcomes = defaultdict(list)
    for _ in range(replicates):
        for name, values in one_study(population, rng).items():
            outcomes[name].append(values)
    return {name: np.mean(values, axis=0).min() for name, values in outcomes.items()}


def studies(scale):
    """Whole studies through the public functions.

    The least of many noisy figures can miss the target by chance. A row that does is measured
    again on five times as many new studies, and that figure stands.
    """
    rows, met = [], True
    for seed, (design, effect) in enumerate(product(DESIGNS, EFFECTS)):
        population = Population(**DESIGNS[design], **EFFECTS[effect])
        rng = np.random.default_rng([2, seed])
        for replicates in (int(400 * scale), int(2000 * scale)):
            least = least_coverage(population, replicates, rng)
            defaults = [share for name, share in least.items() if not name.startswith("clt")]
            if min(defaults) >= LEAST_COVERAGE:
                break
        else:
            met = False
        rows.append([design, effect, f"{replicates:,}", *map(percent, least.values())])
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table("Coverage in whole studies", ["Design", "Model", "Studies", *least], rows)
    return met


def winners(scale):
    """Large searches of null studies, where selection flatters the winner most."""
    replicates, rows, met = int(300 * scale), [], True
    designs = {**DESIGNS, "families as strata too": DESIGNS["200 families of 5"]}
    for seed, (name, design) in enumerate(designs.items()):
        population = Population(n_snps=200, **design)
        rng, covered, claimed = np.random.default_rng([5, seed]), [], []
        for _ in range(replicates):
            X, y, options = population.draw(rng)
            error = population.truth(y, options.get("strata")).error(())
            if name not in DESIGNS:
                options["strata"] = options["groups"]
            found = mdr.search(X, y, top=1, rng=rng, workers=1, **options)
            covered.append(covers(found.confidence_interval(), error))
            claimed.append(found.beats_chance())
        met &= min(np.mean(covered), 1 - np.mean(claimed)) >= LEAST_COVERAGE
        rows.append([name, percent(np.mean(covered)), percent(np.mean(claimed))])
    print_table(
        f"Winners of {found.n_searched:,} null pairs, {replicates:,} studies a row",
        ["Design", "Coverage", "Said to beat chance"],
        rows,
    )
    return met


def one_search(population, search_options, rng):
    """Whether each statement about all listed sets is true, and whether the pair's gain shows."""
    X, y, options = population.draw(rng)
    truth = population.truth(y, options.get("strata"))
    found = mdr.search(X, y, top=20, rng=rng, workers=1, **search_options, **options)
    error = cache(truth.error)
    errors = np.array([error(members) for members in found.sets])
    subsets = [min(map(error, combinations(s, len(s) - 1))) for s in found.sets]
    gain_low, comparison = found.gain_interval().low, found.compare(0, -1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kept = found.confidence_set()
    pair = found.sets.index(NAMED[0]) if NAMED[0] in found.sets else None
    return (
        (errors <= found.confidence_interval().high + SLACK).all(),
        (gain_low <= (subsets - errors) / 4 + SLACK).all(),
        covers((comparison.low, comparison.high), errors[0] - errors[-1]),
        pair is None or kept[pair],
        pair is not None and gain_low[pair] > 0,
    )


def leaders(scale):
    """Effects near the edge of detection, where a set that stands clear may do so by luck."""
    replicates, rows, met = int(400 * scale), [], True
    edge, by_gain = {"interaction": 0.45}, {"rank_by": "gain"}
    settings = {
        "null": ({}, {}),
        "null, by gain": ({}, by_gain),
        "main effect": (EFFECTS["main effect"], {}),
        "main effect, by gain": (EFFECTS["main effect"], by_gain),
        "interaction 0.3": ({"interaction": 0.3}, {}),
        "interaction 0.45": (edge, {}),
        "0.45, by gain": (edge, by_gain),
        "0.45, orders 1 to 3": (edge, {"order": [1, 2, 3]}),
        "0.45 and a main effect, linked": ({**edge, "main_effect": 0.7, "linkage": 0.5}, {}),
        "0.8, 10% cases, 10% missing": (
            {"interaction": 0.8, "prevalence": 0.1, "missing": 0.1},
            {},
        ),
        "0.8, 40 families": ({"interaction": 0.8, **DESIGNS["40 families of 2 to 30"]}, {}),
        "0.6, all together": ({"interaction": 0.6, **DESIGNS["all together"]}, {}),
        "null, 300 single SNPs": ({"n_snps": 300}, {"order": 1}),
        "main effect 0.45, 300 single SNPs": ({"n_snps": 300, "main_effect": 0.45}, {"order": 1}),
    }
    for seed, (name, (design, options)) in enumerate(settings.items()):
        population, rng = Population(**{"n_snps": 60, **design}), np.random.default_rng([6, seed])
        shares = np.mean([one_search(population, options, rng) for _ in range(replicates)], axis=0)
        met &= shares[:-1].min() >= LEAST_COVERAGE
        rows.append([name, *map(percent, shares)])
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table(
        f"All listed sets of a search, {replicates:,} studies a row",
        ["Model", "Errors", "Gains", "First against last", "Confidence set", "Gain shown"],
        rows,
    )
    return met


def permutation(scale):
    """The share of null studies in which any set has a family-wise p-value of 0.05 or less."""
    replicates, rows, met = int(1000 * scale), [], True
    error = 1.96 * (0.05 * 0.95 / replicates) ** 0.5
    designs = ("plain", "linked, 2% missing", "penalty (1, 2), 30% cases", "8 strata")
    for seed, design in enumerate(designs):
        population = Population(n=400, n_snps=12, **DESIGNS[design])
        rng, rejections = np.random.default_rng([3, seed]), 0
        for _ in range(replicates):
            X, y, options = population.draw(rng)
            test = mdr.permutation_test(X, y, top=1, n_resamples=39, rng=rng, workers=1, **options)
            rejections += test.pvalue.min() <= 0.05
        met &= abs(rejections / replicates - 0.05) <= error
        rows.append([design, percent(rejections / replicates)])
    for seed, lost in enumerate((0.2, 0.6)):
        population = Population(n=400, n_snps=12, prevalence=0.2)
        rng, rejections = np.random.default_rng([7, seed]), 0
        for _ in range(replicates):
            X, y, _ = population.draw(rng)
            X[:, ::2][rng.random((len(y), 6)) < lost * y[:, None]] = -127
            test = mdr.permutation_test(
                X, y, n_resamples=39, rng=rng, workers=1, keep_uneven_calls=True
            )
            rejections += test.pvalue.min() <= 0.05
        met &= rejections / replicates <= 0.05 + error
        design = f"20% cases, {lost:.0%} of whose calls are missing in half the SNPs"
        rows.append([design, percent(rejections / replicates)])
    print_table(
        f"Size of the permutation test, {replicates:,} studies a row (5 +/- {percent(error)})",
        ["Design", "Size"],
        rows,
    )
    return met


def uneven(scale):
    """Null studies under a penalty, with calls that fail more often in one class."""
    replicates, rows, met = int(1000 * scale), [], True
    error = 1.96 * (0.05 * 0.95 / replicates) ** 0.5
    designs = [  # the penalty, the share of cases, the calls lost in controls and in cases, strata
        ((1, 1), 0.65, (0.02, 0.3), 1),
        ((1, 1), 0.5, (0.02, 0.3), 1),
        ((1, 1), 0.6, (0.02, 0.1), 1),
        ((1, 1), 0.55, (0.02, 0.05), 1),
        ((1, 1), 0.55, (0.1, 0.1), 1),
        ((1, 2), 0.5, (0.02, 0.3), 1),
        ((1, 2), 0.2, (0.3, 0.02), 1),
        ((1, 9), 0.3, (0.02, 0.5), 1),
        ((1, 4), 0.2, (0.02, 0.3), 1),
        ((3, 1), 0.6, (0.3, 0.02), 1),
        ((1, 1), 0.65, (0.02, 0.3), 8),
    ]
    for seed, (penalty, share, lost, n_strata) in enumerate(designs):
        rng, outcomes = np.random.default_rng([8, seed]), []
        y = np.arange(600) < 600 * share
        options = {"penalty": penalty, "strata": np.arange(600) % n_strata, "workers": 1}
        for _ in range(replicates):
            X = rng.binomial(2, rng.uniform(0.1, 0.5, 12), (600, 12)).astype(np.int8)
            X[rng.random(X.shape) < np.where(y, lost[1], lost[0])[:, None]] = -127
            test = mdr.permutation_test(
                X, y, n_resamples=39, rng=rng, keep_uneven_calls=True, **options
            )
            as_high = (test.null_distribution >= test.found.score[0] - SLACK).sum()
            outcomes.append(
                (as_high < 2, test.pvalue.min() <= 0.05, test.found.beats_chance().any())
            )
        sizes = np.mean(outcomes, axis=0)
        met &= sizes[1:].max() <= 0.05 + error
        design = f"{penalty}", f"{share:.0%}", f"{lost[1]:.0%} and {lost[0]:.0%}", f"{n_strata}"
        rows.append([*design, *map(percent, sizes)])
    print_table(
        f"Size under a penalty, {replicates:,} studies a row (at most 5 + {percent(error)})",
        [
            "Penalty",
            "Cases",
            "Lost in cases and controls",
            "Strata",
            "No discount",
            "Size",
            "Beats chance",
        ],
        rows,
    )
    return met


def covariance(scale):
    """Theorem 3 where it applies: a large study in which no cell is nearly tied."""
    replicates, rows, met = int(1000 * scale), [], True
    sets = [(0, 1), (1,), (2,)]
    base = Population(n=8000, n_snps=5, interaction=0.3, main_effect=3, linkage=0.6)
    variants = {
        "plain": {},
        "10% missing": {"missing": 0.1},
        "penalty (2, 3)": {"penalty": (2, 3), "prevalence": 0.4},
        "4 strata": {"n_strata": 4},
        "families of 5": {"family_sizes": (5,)},
    }
    for seed, (name, changes) in enumerate(variants.items()):
        population, rng = replace(base, **changes), np.random.default_rng([4, seed])
        deviations, matrices, rejected, covered = [], [], [], []
        for _ in range(replicates):
            X, y, options = population.draw(rng)
            errors = [*map(population.truth(y, options.get("strata")).error, sets)]
            named = mdr.evaluate(X, y, sets=sets, rng=rng, workers=1, **options)
            deviations.append(named.error - errors)
            matrices.append(named.covariance())
            covered.append(covers(named.confidence_interval(method="clt"), errors))
            rejected.append(named.joint_test(errors).clt_pvalue <= 0.05)
        predicted = np.mean(matrices, axis=0)
        spread = np.sqrt(predicted.diagonal())
        gap = np.abs(
            (np.cov(deviations, rowvar=False) - predicted) / np.outer(spread, spread)
        ).max()
        met &= gap <= 3 * (2 / replicates) ** 0.5
        rows.append([name, f"{gap:.3f}", percent(np.mean(covered)), percent(np.mean(rejected))])
    print_table(
        f"Theorem 3 at N = {base.n:,}, {replicates:,} studies a row "
        f"(a gap's Monte Carlo standard error is up to {(2 / replicates) ** 0.5:.3f})",
        ["Design", "Largest gap", "clt coverage", "Size of the chi-squared test"],
        rows,
    )
    return met


PARTS = {
    part.__name__: part
    for part in (tables, studies, winners, leaders, permutation, uneven, covariance)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    missed = [name for name in arguments.parts or PARTS if not PARTS[name](arguments.scale)]
    print(f"\nMISSED: {', '.join(missed)}" if missed else "\nEvery target is met.")
    sys.exit(bool(missed))

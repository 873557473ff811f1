"""Coverage, size and power of `replicate`. It prints the table of docs/mdr-replication.md.

Each cohort has many independent pairs of SNPs, and each pair the same frozen rule. The response is
drawn first and the calls given it, so all pairs have one true effect, and a cohort is many trials.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from tuplestat import mdr

N_PAIRS = 20
PAIRS = [(2 * k, 2 * k + 1) for k in range(N_PAIRS)]


@dataclass(frozen=True)
class Design:
    name: str
    n: int
    cases: float = 0.5
    high: float = 0.3  # the share of controls that a rule calls high
    effect: float = 0.5  # the log odds ratio, or the difference in means
    structure: str = ""
    noise: str = ""  # of a quantitative trait
    missing: float = 0.0


DESIGNS = [
    Design("1,000 subjects", 1000, effect=0.35),
    Design("40 subjects", 40, effect=1.5),
    Design("50 cases, 950 controls, 5% high", 1000, cases=0.05, high=0.05, effect=1.2),
    Design("5 confounded strata, 10% missing", 1000, effect=0.4, structure="strata", missing=0.1),
    Design("200 matched pairs, 10% missing", 400, effect=0.7, structure="pairs", missing=0.1),
    Design("30 matched pairs", 60, effect=1.5, structure="pairs"),
    Design("200 matched pairs and a confounder", 400, effect=0.7, structure="pairs covariate"),
    Design("A confounder, 2,000 subjects", 2000, effect=0.3, structure="covariate"),
    Design("A confounder, 100 subjects", 100, effect=1.2, structure="covariate"),
    Design("A confounder, 10% cases, 5% high", 600, 0.1, 0.05, 1.0, "covariate"),
    Design("150 families of 4", 600, effect=0.6, structure="groups"),
    Design("20 families of 4", 80, effect=1.5, structure="groups"),
    Design("Normal trait, 40 subjects", 40, effect=1.0, noise="normal"),
    Design("Lognormal, 10% high", 500, high=0.1, effect=0.4, noise="lognormal"),
    Design("Lognormal, 90% high", 500, high=0.9, effect=0.4, noise="lognormal"),
    Design("Unequal variances, 10% high", 300, high=0.1, effect=1.0, noise="unequal"),
    Design("Heavy tails, a confounder", 500, effect=0.3, structure="covariate", noise="t"),
    Design("Normal trait, 100 pairs", 200, effect=0.6, structure="pairs", noise="normal"),
    Design("Normal trait, 50 families of 4", 200, effect=0.6, structure="groups", noise="normal"),
]


def calls_of(high, rng):
    """Pairs of SNPs with an odd sum just where ``high``."""
    first = rng.integers(0, 3, high.shape)
    second = np.where((first + high) % 2, 1, 2 * rng.integers(0, 2, high.shape))
    return np.stack([first, second], axis=2).reshape(len(high), -1).astype(float)


def frozen_rules(is_trait):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = calls_of(np.tile(y[:, None], N_PAIRS), rng)
    return mdr.evaluate(X, y + rng.normal(0, 0.1, 2000) if is_trait else y, sets=PAIRS)


def draw_structure(design, rng):
    """The options that tell of it, and its shifts of the response and of each rule's log odds."""
    n, options, of_response, of_rules = design.n, {}, 0.0, np.zeros((design.n, N_PAIRS))
    if "strata" in design.structure:
        options["strata"] = strata = rng.integers(0, 5, n)
        of_response, of_rules = 0.4 * (strata - 2), of_rules + 0.4 * (strata[:, None] - 2)
    for word, role, size in (("pairs", "strata", 2), ("groups", "groups", 4)):
        if word in design.structure:
            options[role] = unit = np.arange(n) // size
            of_response = rng.normal(0, 1.5, n // size)[unit]
            of_rules = rng.normal(0, 1.5, (n // size, N_PAIRS))[unit]
    if "covariate" in design.structure:
        options["covariates"] = z = rng.normal(size=n)
        of_response, of_rules = of_response + 0.8 * z, of_rules + 0.8 * z[:, None]
    return options, of_response, of_rules + logit(design.high)


def draw_binary(design, effect, rng):
    """The calls, the response, the options, and the true accuracy and odds ratio."""
    options, shift, base = draw_structure(design, rng)
    risk = expit(logit(design.cases) + shift + np.zeros(design.n))
    if "pairs" in design.structure:
        first = expit(logit(risk[::2]) - logit(risk[1::2]))
        risk = np.column_stack([first, 1 - first]).ravel()
    y = rng.random(design.n) < risk
    if "pairs" in design.structure:
        y[1::2] = ~y[::2]
    high = rng.random(base.shape) < expit(base + effect * y[:, None])
    weights = risk * (1 - risk)
    rates = [np.average(expit(base + x).mean(axis=1), weights=weights) for x in (0, effect)]
    odds = np.exp(effect)
    if "groups" in design.structure:  # what is estimated is the effect across families
        rates = [expit(base + x).mean() for x in (0, effect)]
        odds = np.exp(logit(rates[1]) - logit(rates[0]))
    return calls_of(high, rng), y, options, ((1 + rates[1] - rates[0]) / 2, odds)


def draw_trait(design, effect, rng):
    """A trait is drawn last, so only the first pair has the effect, or unequal variances."""
    options, shift, base = draw_structure(design, rng)
    high, n = rng.random(base.shape) < expit(base), design.n
    noise = {
        "normal": lambda: rng.normal(size=n),
        "lognormal": lambda: rng.lognormal(size=n) / 2.16,
        "t": lambda: rng.standard_t(3, n) / 3**0.5,
        "unequal": lambda: rng.normal(size=n) * (1 + high[:, 0]),
    }[design.noise]()
    return calls_of(high, rng), shift + noise + effect * high[:, 0], options, (effect,)


def simulate(design, effect, n_trials, rng):
    """Nominal p-values, the coverage by scale, and the power of a test that refits the cells."""
    found, draw = frozen_rules(bool(design.noise)), draw_trait if design.noise else draw_binary
    truth = draw(replace(design, n=100_000), effect, rng)[3]
    scales = ["mean_difference"] if design.noise else ["accuracy", "odds_ratio"]
    n_sets = 1 if design.noise and (effect or design.noise == "unequal") else N_PAIRS
    pvalues, covered, refitted = [], [], []
    while len(pvalues) < (n_trials if n_sets > 1 else n_trials // 4):
        X, y, options, _ = draw(design, effect, rng)
        X = np.where(rng.random(X.shape) < design.missing / 2, np.nan, X)[:, : 2 * n_sets]
        again = found.replicate(X, y, sets=PAIRS[:n_sets], workers=1, **options)
        ends = [again.confidence_interval(scale=scale) for scale in scales]
        pvalues += [*again.nominal_pvalue]
        holds = [(low <= x) & (x <= high) for x, (low, high) in zip(truth, ends, strict=True)]
        covered += [*np.transpose(holds)]
        if effect:
            named = mdr.evaluate(X, y, sets=again.sets, folds=2, workers=1, **options)
            refitted += list(named.pvalue("joint", adjusted=False) <= 0.05)
    return np.array(pvalues), np.mean(covered, axis=0), np.mean(refitted or 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--only", default="", help="the designs with this in their names")
    arguments = parser.parse_args()
    print("| Cohort | Size, 5% | Size, 0.5% | Power | Refitted | Coverage, null | Effect |")
    print("| --- " * 7 + "|")
    for seed, design in enumerate(DESIGNS):
        if arguments.only in design.name:
            rng = np.random.default_rng(seed)
            null, at_null, _ = simulate(design, 0.0, arguments.trials, rng)
            real, at_effect, refitted = simulate(design, design.effect, arguments.trials // 2, rng)
            shares = (
                [np.mean(null <= 0.05)],
                [np.mean(null <= 0.005)],
                [np.mean(real <= 0.05)],
                [refitted],
            )
            cells = (
                ", ".join(f"{100 * x:.1f}" for x in row) for row in (*shares, at_null, at_effect)
            )
            print(f"| {design.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

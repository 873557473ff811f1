"""The size and power of the test that leaves out factors with uneven call rates.

Size is the share of studies that lose any of 500 SNPs whose calls are missing at random within
strata; the target is at most 5%. Power is the share of bad SNPs that are left out, when a batch
with 80% of the cases and 20% of the controls loses some heterozygous calls at five SNPs.

Run: python benchmarks/call_rates.py
"""

import numpy as np

from tuplestat._data._prepare import prepare_study

N_SNPS, N_BAD, N_NULL_STUDIES, N_BAD_STUDIES = 500, 5, 1000, 100
DESIGNS = {
    "500 cases, 500 controls": (500, 500, 1),
    "50 cases, 950 controls": (50, 950, 1),
    "5 centres that differ in cases and call rates": (500, 500, 5),
    "500 matched pairs": (500, 500, 500),
}


def left_out(design: tuple[int, int, int], loss: float, rng: np.random.Generator) -> list[int]:
    n_cases, n_controls, n_strata = design
    n = n_cases + n_controls
    y, strata, quality = np.arange(n) < n_cases, np.arange(n) % n_strata, np.ones(n)
    if n_strata == 5:
        strata = rng.binomial(4, np.where(y, 0.6, 0.4))
        quality = 0.5 + strata / 4
    calls = rng.integers(2, size=(2, n, N_SNPS), dtype=np.int8).sum(axis=0, dtype=np.int8)
    rates = np.geomspace(0.05, 0.002, N_SNPS)
    calls[rng.random(calls.shape, np.float32) < quality[:, None] * rates] = -127
    in_batch, bad = rng.random(n) < np.where(y, 0.8, 0.2), calls[:, :N_BAD]
    bad[in_batch[:, None] & (bad == 1) & (rng.random(bad.shape) < loss)] = -127
    return list(prepare_study(calls, y, strata=strata if n_strata > 1 else None).left_out)


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Design | Size | Power, 20% lost | Power, 40% lost |\n| --- | --- | --- | --- |")
    for name, design in DESIGNS.items():
        shares = [np.mean([bool(left_out(design, 0, rng)) for _ in range(N_NULL_STUDIES)])]
        for loss in (0.2, 0.4):
            found = [j for _ in range(N_BAD_STUDIES) for j in left_out(design, loss, rng)]
            shares.append(sum(j < N_BAD for j in found) / (N_BAD * N_BAD_STUDIES))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()

/* Which lanes' tests may reach their critical values.
 *
 * Every set meets a bound on its joint statistic that needs no logarithm. The few vectors in which
 * some lane passes, as those with a main effect do, go on to the statistics themselves. For the
 * interaction, any fit of the lower-order effects gives an upper bound, so a rough one serves.
 */
#ifndef TUPLESTAT_DEVIANCES_H
#define TUPLESTAT_DEVIANCES_H

#include <math.h>

#include "tallies.h"

enum { MOST_SWEEPS = 3 };

/* Cases and controls, as a model fits them. Residuals have their fitted sum as `cases`. */
typedef struct {
    floats cases, controls;
} fit;

typedef struct {
    floats size, sum;
    fit fitted;
} tally;

TS_INLINE floats at_least(floats x, float least) { return floats_larger(x, floats_repeat(least)); }

TS_INLINE floats at_most(floats x, float most) { return floats_smaller(x, floats_repeat(most)); }

/* To within a few units in the last place, for positive x. Compilers vectorise this loop. */
TS_INLINE floats logarithm(floats x) {
    float at[VECTOR_FLOATS];
    floats_store(at, x);
    for (int i = 0; i < VECTOR_FLOATS; i++) {
        const uint32_t root_of_half = 0x3f3504f3;
        uint32_t word;
        float near_one;
        memcpy(&word, at + i, 4);
        word += 0x3f800000 - root_of_half;
        const float exponent = (float)((int32_t)(word >> 23) - 127);
        word = (word & 0x007fffff) + root_of_half;
        memcpy(&near_one, &word, 4);
        const float s = (near_one - 1) / (near_one + 1), q = s * s;
        const float series = 2 + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7 + q * (2.0f / 9))));
        at[i] = exponent * 0.69314718f + s * series;
    }
    return floats_load(at);
}

TS_INLINE floats times_log_ratio(floats count, floats fitted) {
    return floats_multiply(count,
                           logarithm(floats_divide(at_least(count, 1), at_least(fitted, 1e-20f))));
}

TS_INLINE floats deviance(int binomial, tally t) {
    const floats excess = floats_subtract(t.sum, t.fitted.cases);
    if (!binomial) return floats_divide(floats_multiply(excess, excess), at_least(t.size, 1));
    const floats controls = floats_subtract(t.size, t.sum);
    const floats half = floats_add(times_log_ratio(t.sum, t.fitted.cases),
                                   times_log_ratio(controls, t.fitted.controls));
    return floats_add(half, half);
}

/* d^2 (1/m + 1/v + |d|/w^2), where m and v are the fit, d is the excess of cases, and w is m if d
 * is negative and v otherwise. */
TS_INLINE floats deviance_bound(tally t) {
    const floats m = t.fitted.cases, v = t.fitted.controls, both = floats_multiply(m, v);
    const floats d = floats_subtract(t.sum, m);
    const floats skew =
        floats_larger(floats_multiply(d, floats_multiply(m, m)),
                      floats_multiply(floats_subtract(m, t.sum), floats_multiply(v, v)));
    const floats top = floats_add(floats_multiply(t.size, both), skew);
    return floats_divide(floats_multiply(floats_multiply(d, d), top),
                         at_least(floats_multiply(both, both), 1e-30f));
}

/* The same where every subject has the risk p, less a factor of 1 / (p (1 - p)). */
TS_INLINE floats deviance_bound_at(floats size, floats sum, floats p, floats odds, floats against) {
    const floats d = floats_subtract(sum, floats_multiply(size, p));
    const floats share = floats_divide(d, at_least(size, 1));
    const floats skew =
        floats_larger(floats_multiply(share, odds), floats_multiply(share, against));
    return floats_multiply(floats_multiply(d, share), floats_add(skew, floats_repeat(1)));
}

/* A lower bound: d^2 over the largest binomial variance between the fit and the cases. */
TS_INLINE floats least_deviance(tally t) {
    const floats d = floats_subtract(t.sum, t.fitted.cases), n = t.size;
    floats x = floats_multiply(n, floats_repeat(0.5f));
    x = floats_larger(x, floats_smaller(t.sum, t.fitted.cases));
    x = floats_smaller(x, floats_larger(t.sum, t.fitted.cases));
    const floats rounding = floats_multiply(n, floats_repeat(1e-4f));
    const floats variance = floats_multiply(floats_add(x, rounding),
                                            floats_add(floats_subtract(n, x), rounding));
    return floats_divide(floats_multiply(floats_multiply(d, d), n), at_least(variance, 1e-20f));
}

TS_INLINE fit with_odds_times(fit f, floats size, floats factor) {
    const floats raised = floats_multiply(f.cases, factor);
    const floats scale = floats_divide(size, at_least(floats_add(raised, f.controls), 1e-30f));
    return (fit){floats_multiply(raised, scale), floats_multiply(f.controls, scale)};
}

/* The observed odds over the fitted ones, with `prior` added to every count. */
TS_INLINE floats odds_ratio(tally t, float prior) {
    const floats more = floats_repeat(prior), controls = floats_subtract(t.size, t.sum);
    return floats_divide(
        floats_multiply(floats_add(t.sum, more), floats_add(t.fitted.controls, more)),
        floats_multiply(floats_add(controls, more), floats_add(t.fitted.cases, more)));
}

/* What fits the null model to each lane's own subjects: their mean, or a factor on the odds. */
TS_INLINE floats centre_of(const ts_table_state *s, ts_table_kind kind, ts_lanes **complete,
                           int i) {
    const floats size = sum_cells(complete[TS_SIZE], s->n_cells, i);
    const floats sum = sum_cells(complete[TS_SUM], s->n_cells, i);
    if (kind != TS_BANDED_CASES) return floats_divide(sum, at_least(size, 1));
    const floats expected = sum_cells(complete[TS_EXPECTED], s->n_cells, i);
    return odds_ratio((tally){size, sum, {expected, floats_subtract(size, expected)}}, 1e-10f);
}

TS_INLINE tally under_null(const ts_table_state *s, ts_table_kind kind, size_t cell, int i,
                           floats centre) {
    const floats size = floats_load(s->table[TS_SIZE][cell] + i);
    floats expected = floats_multiply(size, centre);
    if (kind == TS_BANDED_CASES) { /* rounding must not take a small cell out of range */
        expected = floats_load(s->table[TS_EXPECTED][cell] + i);
        expected = floats_larger(expected, floats_multiply(size, floats_repeat(s->least_risk)));
        expected = floats_smaller(expected, floats_multiply(size, floats_repeat(s->most_risk)));
    }
    fit fitted = {expected, floats_subtract(size, expected)};
    if (kind == TS_BANDED_CASES) fitted = with_odds_times(fitted, size, centre);
    return (tally){size, floats_load(s->table[TS_SUM][cell] + i), fitted};
}

TS_INLINE tally load_tally(const float *fits, size_t cell) {
    const float *at = fits + 4 * VECTOR_FLOATS * cell;
    return (tally){floats_load(at), floats_load(at + VECTOR_FLOATS),
                   {floats_load(at + 2 * VECTOR_FLOATS), floats_load(at + 3 * VECTOR_FLOATS)}};
}

TS_INLINE void store_tally(float *fits, size_t cell, tally t) {
    float *at = fits + 4 * VECTOR_FLOATS * cell;
    floats_store(at, t.size), floats_store(at + VECTOR_FLOATS, t.sum);
    floats_store(at + 2 * VECTOR_FLOATS, t.fitted.cases);
    floats_store(at + 3 * VECTOR_FLOATS, t.fitted.controls);
}

TS_INLINE tally margin_of(const float *fits, size_t cell, size_t levels, size_t inner) {
    tally all = load_tally(fits, cell);
    for (size_t level = 1; level < levels; level++) {
        const tally t = load_tally(fits, cell + level * inner);
        all = (tally){floats_add(all.size, t.size), floats_add(all.sum, t.sum),
                      {floats_add(all.fitted.cases, t.fitted.cases),
                       floats_add(all.fitted.controls, t.fitted.controls)}};
    }
    return all;
}

/* Moves the fit towards the table that is left when one factor is summed out. */
TS_INLINE void fit_margins(int binomial, float *fits, size_t n_table_cells, size_t levels,
                           size_t inner) {
    EACH_MARGIN(n_table_cells, levels, inner) {
        const tally all = margin_of(fits, cell, levels, inner);
        const floats excess = floats_subtract(all.sum, all.fitted.cases);
        const floats change =
            binomial ? at_least(at_most(odds_ratio(all, 0.05f), 16), 1.0f / 16)
                     : floats_divide(excess, at_least(all.size, 1));
        for (size_t at = cell; at < cell + levels * inner; at += inner) {
            tally t = load_tally(fits, at);
            if (binomial)
                t.fitted = with_odds_times(t.fitted, t.size, change);
            else
                t.fitted.cases = floats_add(t.fitted.cases, floats_multiply(t.size, change));
            store_tally(fits, at, t);
        }
    }
}

TS_INLINE floats total_deviance(int binomial, const float *fits, size_t n_table_cells) {
    floats total = floats_repeat(0);
    for (size_t cell = 0; cell < n_table_cells; cell++)
        total = floats_add(total, deviance(binomial, load_tally(fits, cell)));
    return total;
}

/* A bit for each lane whose statistic is not below its critical value. */
TS_INLINE unsigned reaching(const float *critical, floats statistic, floats df) {
    float dfs[VECTOR_FLOATS], needed[VECTOR_FLOATS];
    floats_store(dfs, at_least(df, 1));
    for (int i = 0; i < VECTOR_FLOATS; i++) needed[i] = critical[(int)dfs[i]];
    return floats_not_less(statistic, floats_load(needed));
}

/* Which of the lanes `alive` may pass the conditional test, by bounds that need no logarithm. */
TS_INLINE unsigned may_pass_conditional(const ts_table_state *s, size_t n_table_cells, floats bound,
                                        floats n_held, unsigned alive) {
    size_t inner = n_table_cells;
    for (int member = 0; alive && member < s->order; member++) {
        const size_t levels = (size_t)s->shape[member];
        floats left = bound, df = n_held;
        inner /= levels;
        EACH_MARGIN(n_table_cells, levels, inner) {
            const tally all = margin_of(s->fits, cell, levels, inner);
            df = floats_subtract(df, at_most(all.size, 1));
            left = floats_subtract(left, least_deviance(all));
        }
        alive &= reaching(s->critical[TS_CONDITIONAL], left, df);
    }
    return alive;
}

/* Which of the lanes `alive`, in the vector from lane i, pass every test. */
TS_INLINE unsigned pass_tests(const ts_table_state *s, ts_table_kind kind, size_t n_table_cells,
                              int i, floats centre, floats bound, floats n_held, unsigned alive) {
    const int binomial = counts_cases(kind);
    const floats one = floats_repeat(1);
    for (size_t cell = 0; cell < n_table_cells; cell++)
        store_tally(s->fits, cell, under_null(s, kind, cell, i, centre));
    if (binomial && s->uses[TS_CONDITIONAL])
        alive = may_pass_conditional(s, n_table_cells, bound, n_held, alive);
    if (!alive) return 0;
    const floats joint = total_deviance(binomial, s->fits, n_table_cells);
    if (s->uses[TS_JOINT])
        alive &= reaching(s->critical[TS_JOINT], joint, floats_subtract(n_held, one));

    floats rank = one;
    size_t inner = n_table_cells;
    for (int member = 0; alive && member < s->order; member++) {
        const size_t levels = (size_t)s->shape[member];
        floats subset = floats_repeat(0), n_margins = subset;
        inner /= levels;
        EACH_MARGIN(n_table_cells, levels, inner) {
            const tally all = margin_of(s->fits, cell, levels, inner);
            n_margins = floats_add(n_margins, at_most(all.size, 1));
            if (s->uses[TS_CONDITIONAL]) subset = floats_add(subset, deviance(binomial, all));
        }
        rank = floats_add(rank, floats_subtract(n_margins, one));
        if (s->uses[TS_CONDITIONAL])
            alive &= reaching(s->critical[TS_CONDITIONAL], floats_subtract(joint, subset),
                              floats_subtract(n_held, n_margins));
    }

    const floats df = floats_subtract(n_held, at_most(rank, (float)s->rank));
    for (int sweep = 0; alive && s->uses[TS_INTERACTION] && sweep < MOST_SWEEPS; sweep++) {
        inner = n_table_cells;
        for (int member = 0; member < s->order; member++) {
            inner /= (size_t)s->shape[member];
            fit_margins(binomial, s->fits, n_table_cells, (size_t)s->shape[member], inner);
        }
        const floats left = total_deviance(binomial, s->fits, n_table_cells);
        alive &= reaching(s->critical[TS_INTERACTION], left, df);
    }
    return alive;
}

TS_INLINE int bound_tests(const ts_table_state *s, ts_table_kind kind, ts_lanes **complete,
                          size_t n_table_cells) {
    const floats zero = floats_repeat(0), one = floats_repeat(1);
    int any = 0;
    for (int i = 0; i < s->n_lanes; i += VECTOR_FLOATS) {
        const floats centre = centre_of(s, kind, complete, i);
        const floats p = at_least(centre, 1e-8f), q = at_least(floats_subtract(one, centre), 1e-8f);
        const floats scale = floats_divide(one, floats_multiply(p, q));
        const floats odds = floats_multiply(floats_multiply(p, p), scale);
        const floats against = floats_subtract(zero, floats_multiply(floats_multiply(q, q), scale));
        floats bound = zero, n_held = zero;
        for (size_t cell = 0; cell < n_table_cells; cell++) {
            const tally t = under_null(s, kind, cell, i, centre);
            n_held = floats_add(n_held, at_most(t.size, 1));
            bound = floats_add(bound, kind == TS_CASES
                                          ? deviance_bound_at(t.size, t.sum, centre, odds, against)
                                      : kind == TS_BANDED_CASES ? deviance_bound(t)
                                                                : deviance(0, t));
        }
        if (kind == TS_CASES) bound = floats_multiply(bound, scale);
        const floats needed = floats_add(floats_repeat(s->intercept),
                                         floats_multiply(floats_repeat(s->slope), n_held));
        unsigned alive = floats_not_less(bound, needed);
        if (s->n_lanes - i < VECTOR_FLOATS) alive &= (1u << (s->n_lanes - i)) - 1;
        if (alive) alive = pass_tests(s, kind, n_table_cells, i, centre, bound, n_held, alive);
        if (!alive) continue;
        for (int lane = 0; !any && lane < TS_LANES; lane++) s->bounds[lane] = -INFINITY;
        for (int lane = 0; lane < VECTOR_FLOATS; lane++)
            if (alive >> lane & 1) s->bounds[i + lane] = INFINITY;
        any = 1;
    }
    return any;
}

#endif

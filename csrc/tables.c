#include "tables.h"

#include "deviances.h"

TS_INLINE floats magnitude(floats x) {
    return floats_larger(x, floats_subtract(floats_repeat(0), x));
}

/* The largest sum of magnitudes that is left when one factor is summed out. */
static floats best_subset(const ts_table_state *s, size_t n_table_cells, int i) {
    floats best = floats_repeat(0);
    size_t inner = n_table_cells;
    for (int member = 0; member < s->order; member++) {
        const size_t levels = (size_t)s->shape[member];
        floats fitted = floats_repeat(0);
        inner /= levels;
        EACH_MARGIN(n_table_cells, levels, inner) {
            floats sum = floats_repeat(0);
            for (size_t at = cell; at < cell + levels * inner; at += inner)
                sum = floats_add(sum, floats_load(s->table[TS_SUM][at] + i));
            fitted = floats_add(fitted, magnitude(sum));
        }
        best = floats_larger(best, fitted);
    }
    return best;
}

/* The residual score is 2 sum |S| / sum |r|, over cells and subjects, once the residuals have been
 * centred again in each stratum on the set's own subjects. That centring moves either sum by at
 * most the drift of the set, which is at most the prefix's, the suffix's, and the residuals of the
 * subjects that both lack. */
static int bound_contrasts(const ts_table_state *s, ts_lanes **complete, size_t n_table_cells) {
    unsigned any = 0;
    for (int i = 0; i < s->n_lanes; i += VECTOR_FLOATS) {
        floats fitted = floats_repeat(0);
        for (size_t cell = 0; cell < n_table_cells; cell++)
            fitted = floats_add(fitted, magnitude(floats_load(s->table[TS_SUM][cell] + i)));
        const floats n_only_prefix = floats_subtract(sum_cells(s->totals[TS_SIZE], s->n_cells, i),
                                                     sum_cells(complete[TS_SIZE], s->n_cells, i));
        const floats n_both = floats_subtract(floats_repeat(s->n_missing), n_only_prefix);
        const floats drift =
            floats_add(floats_add(floats_repeat(s->drift), floats_load(s->drifts + i)),
                       floats_multiply(n_both, floats_repeat(s->largest)));
        const floats slack = floats_add(drift, floats_repeat(s->rounding));
        fitted = floats_add(fitted, slack);
        if (s->over_subsets)
            fitted = floats_subtract(floats_add(fitted, slack), best_subset(s, n_table_cells, i));
        const floats left = floats_subtract(floats_repeat(s->total - s->lost),
                                            floats_add(floats_load(s->losses + i), drift));
        const floats bound = floats_divide(floats_add(fitted, fitted), at_least(left, 1e-20f));
        floats_store(s->bounds + i, bound);
        any |= floats_not_less(bound, floats_repeat(s->cutoff));
    }
    return any != 0;
}

TS_INLINE int bound_sets_of(ts_table_state *s, ts_table_kind kind, const uint32_t *prefix) {
    size_t n_table_cells = 1;
    for (int member = 0; member < s->order; member++) n_table_cells *= (size_t)s->shape[member];
    ts_lanes **complete = tally_table(s, kind, prefix, n_table_cells);
    if (kind == TS_CONTRASTS) return bound_contrasts(s, complete, n_table_cells);
    return bound_tests(s, kind, complete, n_table_cells);
}

/* Each kind gets a copy of its own, without the others' branches. */
static int bound_sets(ts_table_state *s, const uint32_t *prefix) {
    if (s->kind == TS_CASES) return bound_sets_of(s, TS_CASES, prefix);
    if (s->kind == TS_BANDED_CASES) return bound_sets_of(s, TS_BANDED_CASES, prefix);
    if (s->kind == TS_RESIDUALS) return bound_sets_of(s, TS_RESIDUALS, prefix);
    return bound_sets_of(s, TS_CONTRASTS, prefix);
}

static void tally_tile(ts_table_state *s, const uint32_t *everyone) {
    tally_block(s, with_sizes(s->kind), everyone, s->totals);
}

const ts_tables TS_VARIANT(tables) = {tally_tile, bound_sets};

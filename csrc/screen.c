#include "screen.h"

#include "forms.h"
#include "losses.h"

/* Derives the last cell of a row of forms if it was not counted, takes the row off the remaining
 * one, and adds its positive forms to `sum`. */
TS_INLINE void settle_row(ts_lanes *row, int n_counted, int n_cells, float total,
                          ts_lanes *before, ts_lanes *remaining, float *sum, int keeps_row) {
    const floats zero = floats_repeat(0);
    EACH_STRIP {
        floats last[STRIP], positive[STRIP];
        IN_STRIP last[v] = floats_repeat(total), positive[v] = floats_load(sum + i);
        for (int cell = 0; cell < n_counted; cell++) IN_STRIP {
            const floats form = floats_load(row[cell] + i);
            last[v] = floats_subtract(last[v], form);
            positive[v] = floats_add(positive[v], floats_larger(form, zero));
            floats_store(remaining[cell] + i, floats_subtract(floats_load(before[cell] + i), form));
        }
        if (n_counted < n_cells) IN_STRIP {
            const floats left = floats_subtract(floats_load(before[n_counted] + i), last[v]);
            positive[v] = floats_add(positive[v], floats_larger(last[v], zero));
            floats_store(remaining[n_counted] + i, left);
            if (keeps_row) floats_store(row[n_counted] + i, last[v]);
        }
        IN_STRIP floats_store(sum + i, positive[v]);
    }
}

TS_INLINE void add_positive(ts_lanes *row, int n_cells, float *sum) {
    EACH_STRIP {
        floats positive[STRIP];
        IN_STRIP positive[v] = floats_load(sum + i);
        for (int cell = 0; cell < n_cells; cell++) IN_STRIP {
            const floats form = floats_larger(floats_load(row[cell] + i), floats_repeat(0));
            positive[v] = floats_add(positive[v], form);
        }
        IN_STRIP floats_store(sum + i, positive[v]);
    }
}

/* What each fold gains where its training part calls a cell high risk. */
static void add_validated(const ts_screen_state *s, ts_lanes *forms) {
    const floats zero = floats_repeat(0);
    float *sum = s->bounds[0];
    for (int fold = 0; fold < s->n_folds; fold++)
        for (int cell = 0; cell < s->n_cells; cell++) {
            const float *test = forms[fold * s->n_cells + cell], *doubt = s->tolerances[fold];
            const float *rule = forms[(s->n_folds + fold) * s->n_cells + cell];
            EACH_VECTOR {
                const floats margin = floats_load(rule + i), tolerance = floats_load(doubt + i);
                const floats gain =
                    gain_if_high(floats_load(test + i), zero, floats_subtract(margin, tolerance),
                                 floats_add(margin, tolerance));
                floats_store(sum + i, floats_add(floats_load(sum + i), gain));
            }
        }
}

/* The bounds that need a prefix cell's forms for more than their positive parts. */
TS_INLINE void use_whole_row(const ts_screen_state *s, ts_bound bound, ts_lanes *forms,
                             uint32_t prefix_cell) {
    if (bound == TS_BOUND_UNPOOLED) add_validated(s, forms);
    if (bound == TS_BOUND_GAIN)
        memcpy(s->contrasts + (size_t)prefix_cell * s->n_cells, forms, s->n_cells * sizeof *forms);
}

/* Sums the gains of all cells into the bounds, from the first listed block on. */
TS_INLINE void sum_gains(ts_screen_state *s, ts_bound bound, const uint32_t *prefix,
                         const uint32_t *block) {
    const int n_cells = s->n_cells;
    ts_lanes *remaining = s->whole_forms;
    for (uint32_t n_listed = prefix[0]; n_listed--; remaining = s->remaining_forms) {
        const uint32_t prefix_cell = block[0];
        block = form_block(s, bound, block);
        for (int form = 0; form < n_forms(s, bound); form++)
            settle_row(s->forms + form * n_cells, s->n_counted, n_cells, s->form_totals[form],
                       remaining + form * n_cells, s->remaining_forms + form * n_cells,
                       s->bounds[bound == TS_BOUND_UNPOOLED ? 1 : form], /* 1 is not read */
                       bound == TS_BOUND_UNPOOLED || bound == TS_BOUND_GAIN);
        use_whole_row(s, bound, s->forms, prefix_cell);
    }
    for (int form = 0; bound != TS_BOUND_UNPOOLED && form < n_forms(s, bound); form++)
        add_positive(remaining + form * n_cells, n_cells, s->bounds[form]);
    use_whole_row(s, bound, remaining, prefix[1]);
}

/* The same for a split prefix, whose weights are those of everyone. */
static void sum_gains_by_parent(ts_screen_state *s, const uint32_t *prefix, const uint32_t *block) {
    const int n_cells = s->n_cells;
    const size_t n_parent_cells = prefix[0] - TS_SPLIT, row_bytes = n_cells * sizeof *s->forms;
    ts_lanes *parent = s->parent_forms;
    if (prefix[1]) {
        memcpy(parent, s->whole_forms, row_bytes);
        for (size_t cell = 1; cell < n_parent_cells; cell++) {
            block = form_block(s, TS_BOUND_FIT, block);
            settle_row(s->forms, s->n_counted, n_cells, s->form_totals[0], parent, parent,
                       s->bounds[0], 1);
            memcpy(parent + cell * n_cells, s->forms, row_bytes);
        }
        clear(s->bounds, 1);
    }
    for (size_t cell = 0; cell < n_parent_cells; cell++) {
        ts_lanes *remaining = parent + cell * n_cells;
        for (uint32_t n_listed = *block++; n_listed--; remaining = s->remaining_forms) {
            block = form_block(s, TS_BOUND_FIT, block);
            settle_row(s->forms, s->n_counted, n_cells, s->form_totals[0], remaining,
                       s->remaining_forms, s->bounds[0], 0);
        }
        add_positive(remaining, n_cells, s->bounds[0]);
    }
}

/* Takes off the fit of the best table that is left when one factor is summed out. */
static void subtract_best_subset(const ts_screen_state *s, const int32_t *n_levels,
                                 int prefix_order, size_t n_table_cells) {
    ts_lanes best = {0}, fitted, contrast;
    size_t inner = n_table_cells;
    for (int member = 0; member <= prefix_order; member++) {
        const size_t levels = member < prefix_order ? n_levels[member] : s->n_cells;
        inner /= levels;
        EACH_LANE fitted[i] = 0;
        for (size_t first = 0; first < n_table_cells; first += levels * inner)
            for (size_t cell = first; cell < first + inner; cell++) {
                EACH_LANE contrast[i] = s->contrasts[cell][i];
                for (size_t level = 1; level < levels; level++)
                    add_lanes(contrast, s->contrasts[cell + level * inner]);
                EACH_LANE fitted[i] += larger(contrast[i], 0);
            }
        EACH_LANE best[i] = larger(best[i], fitted[i]);
    }
    float *sum = s->bounds[0];
    EACH_LANE sum[i] -= best[i];
}

TS_INLINE floats less_counts(const float *totals, const uint16_t *counts) {
    return floats_subtract(floats_load(totals), floats_from_counts(counts));
}

/* Missing calls in the tile and in both classes of the prefix, with one stratum and no penalty. */
TS_INLINE int lacks_both_classes(const ts_screen_state *s, const uint32_t *block) {
    return s->n_classes == 2 && s->n_folds == 1 && !s->penalized && s->n_counted == s->n_cells &&
           block[1] == 2 && block[2] == 0 && next_list(block + 2)[0] == 1;
}

/* What count_block, weigh and form_table then come to. Real studies need it at most visits. */
static const uint32_t *weigh_two_classes(ts_screen_state *s, const uint32_t *block) {
    const int n_cells = s->n_cells;
    const uint32_t *second = next_list(block + 2);
    const floats zero = floats_repeat(0), one = floats_repeat(1);
    ts_lanes *controls = s->totals, *cases = controls + n_cells, *forms = s->whole_forms;
    ts_counts *lost_controls = (ts_counts *)s->complete, *lost_cases = lost_controls + n_cells + 1;
    float *control = s->test_weights[0], *case_ = s->test_weights[1];
    float *TS_RESTRICT scale = s->scales[0], *TS_RESTRICT offset = s->offsets[0];
    for (int cell = 0; cell < n_cells; cell += 2) {
        count_two_cells(s, block + 2, cell, lost_controls + cell);
        count_two_cells(s, second, cell, lost_cases + cell);
    }
    EACH_VECTOR {
        floats a = zero, b = zero;
        for (int cell = 0; cell < n_cells; cell++) {
            a = floats_add(a, less_counts(cases[cell] + i, lost_cases[cell] + i));
            b = floats_add(b, less_counts(controls[cell] + i, lost_controls[cell] + i));
        }
        const floats product = floats_multiply(a, b), usable = floats_smaller(product, one);
        const floats share = floats_divide(usable, floats_larger(product, one));
        const floats of_case = floats_multiply(b, share), of_control = floats_multiply(a, share);
        floats_store(case_ + i, of_case);
        floats_store(control + i, floats_subtract(zero, of_control));
        floats_store(scale + i, floats_multiply(usable, floats_add(a, b)));
        for (int cell = 0; cell < n_cells; cell++) {
            a = floats_multiply(of_case, less_counts(cases[cell] + i, lost_cases[cell] + i));
            b = less_counts(controls[cell] + i, lost_controls[cell] + i);
            floats_store(forms[cell] + i, floats_subtract(a, floats_multiply(of_control, b)));
        }
    }
    const float per_subject = 4 / s->n_subjects, slack = 2 * s->rounding;
    EACH_LANE scale[i] = sqrtf(scale[i] * per_subject), offset[i] = slack;
    s->weighed_for_everyone = 0;
    return next_list(second);
}

/* Sets the weights and the whole forms, given the block of those with a missing call. */
TS_INLINE const uint32_t *weigh_complete(ts_screen_state *s, ts_bound bound,
                                         const uint32_t *block) {
    if (lacks_both_classes(s, block)) return weigh_two_classes(s, block);
    const int prefix_is_complete = block[1] == 0;
    ts_lanes *complete = prefix_is_complete ? s->totals : s->complete;
    if (!prefix_is_complete)
        memcpy(complete, s->totals, sizeof *complete * s->n_classes * s->n_folds * s->n_cells);
    block = count_block(s, block, complete, -1);
    if (!(prefix_is_complete && s->weighed_for_everyone)) {
        weigh(s, complete);
        form_table(s, bound, complete);
        s->weighed_for_everyone = prefix_is_complete;
    }
    return block;
}

TS_INLINE int bound_sets_by(ts_screen_state *s, ts_bound bound, const uint32_t *prefix,
                            const int32_t *n_levels, int prefix_order, const float *cutoffs) {
    const int n_bounds = bound == TS_BOUND_TRAINING ? s->n_folds : 1;
    const uint32_t *block = weigh_complete(s, bound, prefix + 2);

    size_t n_table_cells = s->n_cells;
    if (bound == TS_BOUND_GAIN) {
        for (int member = 0; member < prefix_order; member++) n_table_cells *= n_levels[member];
        clear(s->contrasts, n_table_cells);
    }
    clear(s->bounds, n_rule_forms(s, bound) ? s->n_folds : 1);
    if (prefix[0] & TS_SPLIT)
        sum_gains_by_parent(s, prefix, block);
    else
        sum_gains(s, bound, prefix, block);
    if (bound == TS_BOUND_GAIN) subtract_best_subset(s, n_levels, prefix_order, n_table_cells);

    int any = 0;
    for (int row = 0; row < n_bounds; row++) {
        float *TS_RESTRICT sum = s->bounds[row];
        const float *scale = s->scales[row], *offset = s->offsets[row], cutoff = cutoffs[row];
        EACH_LANE {
            sum[i] = scale[i] * (sum[i] + offset[i]);
            any |= sum[i] >= cutoff;
        }
    }
    return any;
}

static int bound_sets(ts_screen_state *s, const uint32_t *prefix, const int32_t *n_levels,
                      int prefix_order, const float *cutoffs) {
    /* The usual bound gets a copy of its own, without the others' branches. */
    if (s->bound == TS_BOUND_FIT)
        return bound_sets_by(s, TS_BOUND_FIT, prefix, n_levels, prefix_order, cutoffs);
    return bound_sets_by(s, s->bound, prefix, n_levels, prefix_order, cutoffs);
}

static void count_tile(ts_screen_state *s, const uint32_t *everyone) {
    clear(s->totals, (size_t)s->n_classes * s->n_folds * s->n_cells);
    count_block(s, everyone, s->totals, 1);
    s->weighed_for_everyone = 0;
}

const ts_screen TS_VARIANT(screen) = {count_tile, bound_sets, subtract_losses};

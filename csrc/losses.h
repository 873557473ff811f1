/* What cross-validation loses against the whole-sample fit, with pooled weights.
 *
 * At order 4 a third of all sets can pass the first bound. Every cell loses something or nothing,
 * so the losses in one or two prefix cells are enough to strike most of those sets out.
 */
#ifndef TUPLESTAT_LOSSES_H
#define TUPLESTAT_LOSSES_H

#include "forms.h"

/* The margin of a fold's training part is the whole cell's less the fold's `own`. Between `surely`
 * and `maybe`, rounding leaves the call in doubt, and the fold takes whichever is better. */
TS_INLINE floats gain_if_high(floats gain, floats own, floats surely, floats maybe) {
    return floats_larger(floats_where_less(own, surely, gain), floats_where_less(own, maybe, gain));
}

TS_INLINE void subtract_loss(const ts_screen_state *s, int cell, int n_classes, int n_folds,
                             float cutoff) {
    const floats zero = floats_repeat(0), epsilon = floats_repeat(s->epsilon);
    const floats rounding = floats_repeat(s->rounding);
    ts_counts *counts = s->fold_counts + cell;
    ts_lanes *weights = s->test_weights;
    float *folds = s->fold_forms, *bound = s->bounds[0], *scale = s->scales[0];
    EACH_VECTOR {
        if (!floats_not_less(floats_load(bound + i), floats_repeat(cutoff))) continue;
        floats contrast = zero, mass = zero, gained = zero;
        for (int fold = 0; fold < n_folds; fold++) {
            floats own = zero, own_mass = zero;
            for (int c = 0; c < n_classes; c += 2) {
                const floats control = floats_load(weights[c] + i);
                const floats case_ = floats_load(weights[c + 1] + i);
                const floats b = floats_from_counts(counts[2 * (c * n_folds + fold)] + i);
                const floats a = floats_from_counts(counts[2 * ((c + 1) * n_folds + fold)] + i);
                const floats d = floats_add(floats_multiply(case_, a), floats_multiply(control, b));
                const floats m = floats_multiply(floats_subtract(case_, control), floats_add(a, b));
                own = c ? floats_add(own, d) : d;
                own_mass = c ? floats_add(own_mass, m) : m;
            }
            contrast = floats_add(contrast, own), mass = floats_add(mass, own_mass);
            floats_store(folds + 2 * fold * VECTOR_FLOATS, own);
            floats_store(folds + (2 * fold + 1) * VECTOR_FLOATS,
                         floats_subtract(own, floats_multiply(epsilon, own_mass)));
        }
        const floats margin = floats_subtract(contrast, floats_multiply(epsilon, mass));
        const floats surely = floats_subtract(margin, floats_multiply(rounding, mass));
        const floats maybe = floats_add(margin, floats_multiply(rounding, mass));
        for (const float *fold = folds; fold < folds + 2 * n_folds * VECTOR_FLOATS;
             fold += 2 * VECTOR_FLOATS) {
            const floats own = floats_load(fold + VECTOR_FLOATS);
            gained = floats_add(gained, gain_if_high(floats_load(fold), own, surely, maybe));
        }
        const floats loss = floats_subtract(floats_larger(contrast, zero), gained);
        const floats lost = floats_multiply(floats_load(scale + i), floats_larger(loss, zero));
        floats_store(bound + i, floats_subtract(floats_load(bound + i), lost));
    }
}

static void subtract_losses(ts_screen_state *s, const uint32_t *block, int n_folds,
                            int first_cell, float cutoff) {
    const uint32_t *list = block + 2, n_segments = (uint32_t)(s->n_classes * n_folds);
    if (block[1] < n_segments) memset(s->fold_counts, 0, 2 * n_segments * sizeof *s->fold_counts);
    for (uint32_t n_lists = block[1]; n_lists--; list = next_list(list))
        count_two_cells(s, list, first_cell, s->fold_counts + 2 * list[0]);
    for (int cell = 0; cell < 2 && first_cell + cell < s->n_counted; cell++) {
        if (s->n_classes == 2)
            subtract_loss(s, cell, 2, n_folds, cutoff);
        else
            subtract_loss(s, cell, s->n_classes, n_folds, cutoff);
    }
}

#endif

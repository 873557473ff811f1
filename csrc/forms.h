/* From lists of subjects to forms: weighted sums of each lane's counts over the segments. */
#ifndef TUPLESTAT_FORMS_H
#define TUPLESTAT_FORMS_H

#include "adders.h"
#include "lane_weights.h"

TS_INLINE void count_two_cells(const ts_screen_state *s, const uint32_t *list, int first_cell,
                               uint16_t counts[2][TS_LANES]) {
    count_list(s->tile + first_cell / 2 * s->pair_words, first_cell + 1 < s->n_counted ? 2 : 1,
               list, s->kept + first_cell, counts);
}

/* Adds `sign` times the block's subjects to a table of segments by cells. Returns its end. */
static const uint32_t *count_block(const ts_screen_state *s, const uint32_t *block,
                                   ts_lanes *table, float sign) {
    const int derives_last = s->n_counted < s->n_cells;
    const uint32_t *list = block + 2;
    uint16_t counts[2][TS_LANES];
    for (uint32_t n_lists = block[1]; n_lists--; list = next_list(list)) {
        ts_lanes *row = table + (size_t)list[0] * s->n_cells;
        float *last = row[s->n_cells - 1];
        if (derives_last) EACH_LANE last[i] += sign * (float)list[1];
        for (int cell = 0; cell < s->n_counted; cell++) {
            if (cell % 2 == 0) count_two_cells(s, list, cell, counts);
            EACH_LANE row[cell][i] += sign * counts[cell % 2][i];
            if (derives_last) EACH_LANE last[i] -= sign * counts[cell % 2][i];
        }
    }
    return list;
}

/* The forms for the folds' own subjects come first, except that training needs none of them. */
TS_INLINE int n_test_forms(const ts_screen_state *s, ts_bound bound) {
    return bound == TS_BOUND_TRAINING ? 0 : bound == TS_BOUND_UNPOOLED ? s->n_folds : 1;
}

TS_INLINE int n_rule_forms(const ts_screen_state *s, ts_bound bound) {
    return bound == TS_BOUND_TRAINING || bound == TS_BOUND_UNPOOLED ? s->n_folds : 0;
}

TS_INLINE int n_forms(const ts_screen_state *s, ts_bound bound) {
    return n_test_forms(s, bound) + n_rule_forms(s, bound);
}

/* One list's counts of one cell, which are either `narrow` or `wide`. */
typedef struct {
    int segment;
    const uint16_t *narrow;
    const float *wide;
} term;

TS_INLINE floats counts_of(term t, int is_wide, int i) {
    return is_wide ? floats_load(t.wide + i) : floats_from_counts(t.narrow + i);
}

/* A training part is the whole less the fold. The fold is taken off here, and the counts are kept
 * by class for add_whole_classes. */
TS_INLINE void add_term(const ts_screen_state *s, ts_bound bound, ts_lanes *forms, int cell, term t,
                        int is_wide) {
    const int has_rule = n_rule_forms(s, bound) > 0, fold = has_rule ? t.segment % s->n_folds : 0;
    const float *weight = s->test_weights[t.segment];
    float *form = forms[fold * s->n_cells + cell];
    if (bound != TS_BOUND_TRAINING) EACH_VECTOR {
        const floats added = floats_multiply(floats_load(weight + i), counts_of(t, is_wide, i));
        floats_store(form + i, floats_add(floats_load(form + i), added));
    }
    if (!has_rule) return;
    float *whole = s->class_counts[t.segment / s->n_folds * s->n_cells + cell];
    weight = s->rule_weights[t.segment];
    form = forms[(n_test_forms(s, bound) + fold) * s->n_cells + cell];
    EACH_VECTOR {
        const floats counts = counts_of(t, is_wide, i);
        const floats taken = floats_multiply(floats_load(weight + i), counts);
        floats_store(form + i, floats_subtract(floats_load(form + i), taken));
        floats_store(whole + i, floats_add(floats_load(whole + i), counts));
    }
}

TS_INLINE void add_whole_classes(const ts_screen_state *s, ts_bound bound, ts_lanes *forms,
                                 int n_cells) {
    forms += n_test_forms(s, bound) * s->n_cells;
    for (int fold = 0; fold < n_rule_forms(s, bound); fold++)
        for (int c = 0; c < s->n_classes; c += 2)
            for (int cell = 0; cell < n_cells; cell++) {
                float *TS_RESTRICT form = forms[fold * s->n_cells + cell];
                const float *control = s->rule_weights[c * s->n_folds + fold];
                const float *case_ = s->rule_weights[(c + 1) * s->n_folds + fold];
                const float *controls = s->class_counts[c * s->n_cells + cell];
                const float *cases = s->class_counts[(c + 1) * s->n_cells + cell];
                EACH_LANE form[i] += control[i] * controls[i] + case_[i] * cases[i];
            }
}

TS_INLINE void clear_forms(const ts_screen_state *s, ts_bound bound, ts_lanes *forms, int n_cells) {
    for (int form = 0; form < n_forms(s, bound); form++) clear(forms + form * s->n_cells, n_cells);
    if (n_rule_forms(s, bound)) clear(s->class_counts, (size_t)s->n_classes * s->n_cells);
}

/* The forms of all the subjects in a table of segments by cells. */
TS_INLINE void form_table(const ts_screen_state *s, ts_bound bound, ts_lanes *table) {
    clear_forms(s, bound, s->whole_forms, s->n_cells);
    for (int segment = 0; segment < s->n_classes * s->n_folds; segment++)
        for (int cell = 0; cell < s->n_cells; cell++) {
            const term t = {segment, NULL, table[(size_t)segment * s->n_cells + cell]};
            add_term(s, bound, s->whole_forms, cell, t, 1);
        }
    add_whole_classes(s, bound, s->whole_forms, s->n_cells);
}

/* With no missing call in the tile all lanes have the same weights, so a form of the block's
 * subjects in all cells together is one number. */
TS_INLINE void total_forms(const ts_screen_state *s, ts_bound bound, const uint32_t *block) {
    const int n_test = n_test_forms(s, bound), n_rule = n_rule_forms(s, bound);
    const uint32_t *list = block + 2;
    float *totals = s->form_totals, class_size = 0;
    for (int form = 0; form < n_test + n_rule; form++) totals[form] = 0;
    for (uint32_t n_lists = block[1]; n_lists--;) {
        const int segment = segment_of(list), fold = n_rule ? segment % n_rule : 0;
        const int first = segment - fold;
        const float size = (float)list[1];
        list = next_list(list);
        if (n_test) totals[fold] += s->test_weights[segment][0] * size;
        if (!n_rule) continue;
        totals[n_test + fold] -= s->rule_weights[segment][0] * size;
        class_size += size;
        if (n_lists && segment_of(list) < first + n_rule) continue;
        for (int other = 0; other < n_rule; other++)
            totals[n_test + other] += s->rule_weights[first + other][0] * class_size;
        class_size = 0;
    }
}

TS_INLINE void recall(const uint16_t *TS_RESTRICT totals, const uint16_t *TS_RESTRICT counted,
                      uint16_t *TS_RESTRICT others) {
    EACH_LANE others[i] = (uint16_t)(totals[i] - counted[i]);
}

TS_INLINE void count_two_lists(ts_screen_state *s, const uint32_t *a, const uint32_t *b,
                               int first_cell, uint16_t a_counts[2][TS_LANES],
                               uint16_t b_counts[2][TS_LANES]) {
    if (!(a[0] & TS_UNLISTED)) count_two_cells(s, a, first_cell, a_counts);
    if (!(b[0] & TS_UNLISTED)) count_two_cells(s, b, first_cell, b_counts);
    for (int cell = 0; s->memo && cell < 2 && first_cell + cell < s->n_counted; cell++) {
        uint16_t *TS_RESTRICT totals = s->memo;
        if (a[0] & TS_UNLISTED)
            recall(totals, b_counts[cell], a_counts[cell]);
        else if (b[0] & TS_UNLISTED)
            recall(totals, a_counts[cell], b_counts[cell]);
        else
            EACH_LANE totals[i] = (uint16_t)(a_counts[cell][i] + b_counts[cell][i]);
        s->memo += TS_LANES;
    }
}

/* Stores are what limits the usual case, so there two lists make the form in one pass. */
TS_INLINE void add_two_terms(const ts_screen_state *s, float *form, term a, term b, int is_first) {
    const float *weight_a = s->test_weights[a.segment], *weight_b = s->test_weights[b.segment];
    EACH_VECTOR {
        const floats of_a = floats_multiply(floats_load(weight_a + i), counts_of(a, 0, i));
        const floats of_b = floats_multiply(floats_load(weight_b + i), counts_of(b, 0, i));
        const floats sum = floats_add(of_a, of_b);
        floats_store(form + i, is_first ? sum : floats_add(floats_load(form + i), sum));
    }
}

/* The forms of one prefix cell, in the counted suffix cells. Returns the block's end. */
TS_INLINE const uint32_t *form_block(ts_screen_state *s, ts_bound bound, const uint32_t *block) {
    const int n_counted = s->n_counted;
    const uint32_t *list = block + 2;
    uint32_t n_lists = block[1];
    uint16_t counts[2][TS_LANES], other_counts[2][TS_LANES];
    if (n_rule_forms(s, bound) || n_lists < 2) clear_forms(s, bound, s->forms, n_counted);
    for (; !n_rule_forms(s, bound) && n_lists >= 2; n_lists -= 2) {
        const uint32_t *other = next_list(list);
        for (int cell = 0; cell < n_counted; cell++) {
            if (cell % 2 == 0) count_two_lists(s, list, other, cell, counts, other_counts);
            const term a = {segment_of(list), counts[cell % 2], NULL};
            const term b = {segment_of(other), other_counts[cell % 2], NULL};
            if (n_lists == block[1])
                add_two_terms(s, s->forms[cell], a, b, 1);
            else
                add_two_terms(s, s->forms[cell], a, b, 0);
        }
        list = next_list(other);
    }
    for (; n_lists--; list = next_list(list))
        for (int cell = 0; cell < n_counted; cell++) {
            if (cell % 2 == 0) count_two_cells(s, list, cell, counts);
            const term t = {segment_of(list), counts[cell % 2], NULL};
            add_term(s, bound, s->forms, cell, t, 0);
        }
    add_whole_classes(s, bound, s->forms, n_counted);
    if (n_counted < s->n_cells) total_forms(s, bound, block);
    return list;
}

#endif

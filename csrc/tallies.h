/* From lists of subjects to each lane's table. */
#ifndef TUPLESTAT_TALLIES_H
#define TUPLESTAT_TALLIES_H

#include "digit_sums.h"
#include "tables.h"

TS_INLINE int n_quantities(ts_table_kind kind) {
    return kind == TS_BANDED_CASES ? 3 : kind == TS_CONTRASTS ? 1 : 2;
}

TS_INLINE int counts_cases(ts_table_kind kind) {
    return kind == TS_CASES || kind == TS_BANDED_CASES;
}

/* One cell of the lists that were counted, each with its weights in the cases and the expected. */
TS_INLINE void add_up_lists(const ts_table_state *s, ts_table_kind kind, int n_lists, int half,
                            ts_lanes **row, int cell) {
    EACH_STRIP {
        floats size[STRIP], sum[STRIP], expected[STRIP];
        for (int v = 0; v < STRIP; v++) size[v] = sum[v] = expected[v] = floats_repeat(0);
        for (int k = 0; k < n_lists; k++) {
            const floats is_case = floats_repeat(s->list_weights[2 * k]);
            const floats risk = floats_repeat(s->list_weights[2 * k + 1]);
            IN_STRIP {
                const floats count = floats_from_counts(s->counts[2 * k + half] + i);
                size[v] = floats_add(size[v], count);
                sum[v] = floats_add(sum[v], floats_multiply(is_case, count));
                expected[v] = floats_add(expected[v], floats_multiply(risk, count));
            }
        }
        IN_STRIP {
            floats_store(row[TS_SIZE][cell] + i, size[v]);
            if (counts_cases(kind)) floats_store(row[TS_SUM][cell] + i, sum[v]);
            if (kind == TS_BANDED_CASES) floats_store(row[TS_EXPECTED][cell] + i, expected[v]);
        }
    }
}

/* The usual block: one list of controls, and one of cases. */
TS_INLINE void add_up_classes(const uint16_t *controls, const uint16_t *cases, float *sum,
                              float *size) {
    EACH_VECTOR {
        const floats count = floats_from_counts(cases + i);
        floats_store(sum + i, count);
        floats_store(size + i, floats_add(count, floats_from_counts(controls + i)));
    }
}

TS_INLINE void derive_last(ts_lanes *row, int n_counted, float total) {
    EACH_STRIP {
        floats last[STRIP];
        for (int v = 0; v < STRIP; v++) last[v] = floats_repeat(total);
        for (int cell = 0; cell < n_counted; cell++)
            IN_STRIP last[v] = floats_subtract(last[v], floats_load(row[cell] + i));
        IN_STRIP floats_store(row[n_counted] + i, last[v]);
    }
}

/* Fills one row of each quantity from a block. Returns the block's end. */
TS_INLINE const uint32_t *tally_block(const ts_table_state *s, ts_table_kind kind,
                                      const uint32_t *block, ts_lanes **row) {
    float totals[TS_QUANTITIES] = {0, 0, 0};
    const uint32_t *digits = block + 2;
    int n_lists = 0;
    for (; n_lists < (int)block[1] && !(digits[0] & TS_DIGIT); digits = next_list(digits)) {
        float *weights = s->list_weights + 2 * n_lists++;
        weights[0] = (float)(digits[0] & 1);
        weights[1] = kind == TS_BANDED_CASES ? s->risks[segment_of(digits) / 2] : 0;
        totals[TS_SIZE] += (float)digits[1];
        totals[TS_SUM] += weights[0] * (float)digits[1];
        totals[TS_EXPECTED] += weights[1] * (float)digits[1];
    }
    const int n_digits = (int)block[1] - n_lists;
    const int is_usual =
        kind == TS_CASES && n_lists == 2 && s->list_weights[0] < s->list_weights[2];

    for (int cell = 0; cell < s->n_counted; cell += 2) {
        const uint64_t *tile = s->tile + cell / 2 * s->pair_words;
        const int n_halves = cell + 1 < s->n_counted ? 2 : 1;
        const uint32_t *list = block + 2;
        for (int k = 0; k < n_lists; k++, list = next_list(list))
            count_list(tile, n_halves, list, s->kept + cell, s->counts + 2 * k);
        for (int half = 0; kind != TS_CONTRASTS && half < n_halves; half++) {
            if (is_usual)
                add_up_classes(s->counts[half], s->counts[2 + half], row[TS_SUM][cell + half],
                               row[TS_SIZE][cell + half]);
            else
                add_up_lists(s, kind, n_lists, half, row, cell + half);
        }
        if (!counts_cases(kind))
            totals[TS_SUM] = sum_digits(tile, n_halves, digits, n_digits, row[TS_SUM] + cell);
    }
    for (int q = 0; s->n_counted < s->n_cells && q < n_quantities(kind); q++)
        derive_last(row[q], s->n_counted, totals[q]);
    for (int k = 0; k < n_digits; k++) digits = next_list(digits);
    return digits;
}

TS_INLINE void subtract_rows(ts_lanes *from, ts_lanes *taken, ts_lanes *left, int n_cells) {
    for (int cell = 0; cell < n_cells; cell++) EACH_VECTOR {
        const floats before = floats_load(from[cell] + i);
        floats_store(left[cell] + i, floats_subtract(before, floats_load(taken[cell] + i)));
    }
}

/* The blocks of everyone and of those with a missing call always list their subjects. */
TS_INLINE ts_table_kind with_sizes(ts_table_kind kind) {
    return kind == TS_CONTRASTS ? TS_RESIDUALS : kind;
}

/* Returns the totals of the subjects with no missing call in the prefix, by quantity and cell. */
TS_INLINE ts_lanes **tally_table(ts_table_state *s, ts_table_kind kind, const uint32_t *prefix,
                                 size_t n_table_cells) {
    const int n_cells = s->n_cells;
    const uint32_t *block = prefix + 4;
    ts_lanes **complete = s->totals;
    if (prefix[3]) {
        complete = s->complete;
        block = tally_block(s, with_sizes(kind), prefix + 2, complete);
        for (int q = 0; q < n_quantities(with_sizes(kind)); q++)
            subtract_rows(s->totals[q], complete[q], complete[q], n_cells);
    }
    ts_lanes *row[TS_QUANTITIES], *remaining[TS_QUANTITIES], **before = complete;
    for (int q = 0; q < n_quantities(kind); q++) {
        remaining[q] = s->table[q] + (size_t)prefix[1] * n_cells;
        if ((prefix[0] + 1) * (size_t)n_cells < n_table_cells) clear(s->table[q], n_table_cells);
        if (prefix[0] == 0) memcpy(remaining[q], complete[q], n_cells * sizeof(ts_lanes));
    }
    for (uint32_t n_listed = prefix[0]; n_listed--; before = remaining) {
        for (int q = 0; q < n_quantities(kind); q++)
            row[q] = s->table[q] + (size_t)block[0] * n_cells;
        block = tally_block(s, kind, block, row);
        for (int q = 0; q < n_quantities(kind); q++)
            subtract_rows(before[q], row[q], remaining[q], n_cells);
    }
    return complete;
}

TS_INLINE floats sum_cells(ts_lanes *row, int n_cells, int i) {
    floats sum = floats_load(row[0] + i);
    for (int cell = 1; cell < n_cells; cell++) sum = floats_add(sum, floats_load(row[cell] + i));
    return sum;
}

/* The cells that differ only in the level of one factor start at `cell`, and lie `inner` apart. */
#define EACH_MARGIN(n_table_cells, levels, inner)                                \
    for (size_t start = 0; start < (n_table_cells); start += (levels) * (inner)) \
        for (size_t cell = start; cell < start + (inner); cell++)

#endif

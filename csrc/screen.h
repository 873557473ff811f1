/* Upper bounds on the errors of 256 sets at once. lists.h explains tiles and prefixes.
 *
 * The scores are in single precision, with room left for its rounding. They only decide which sets
 * reach the exact scorer, so the paths need not agree on them.
 *
 * A permutation moves subjects between the classes of a stratum, but leaves each cell's total. So
 * the totals can be kept in a memo, and later permutations count only the smaller class. Lists
 * then come in pairs, a stratum each, and one marked TS_UNLISTED has a size but no lines.
 *
 * Prefixes of several factors come in runs that differ only in the rarest one. The others are their
 * parent. Each of its cells is counted once a run, and then has a remaining cell of its own, so that
 * few subjects are listed but those with an uncommon level of that one factor:
 *     split prefix = TS_SPLIT | n_parent_cells, whether it starts a run, an empty block,
 *                    if it does, the blocks of the parent's cells but the first,
 *                    for each of the parent's cells, n_listed and n_listed blocks
 */
#ifndef TUPLESTAT_SCREEN_H
#define TUPLESTAT_SCREEN_H

#include "lists.h"

enum { TS_SPLIT = 1 << 30 };

typedef enum {
    TS_BOUND_FIT,      /* which also bounds the cross-validated score, with pooled weights */
    TS_BOUND_GAIN,     /* for suffixes of one factor */
    TS_BOUND_TRAINING, /* the fit on each fold's training part */
    TS_BOUND_UNPOOLED
} ts_bound;

typedef struct {
    ts_bound bound;
    int n_classes; /* controls, then cases, of each stratum */
    int n_folds;   /* 1, unless the bound needs folds; a segment is class * n_folds + fold */
    int penalized;
    float case_penalty, control_penalty, epsilon, n_subjects;
    float rounding; /* of a sum over a table, relative to the total weight */

    const uint64_t *tile;
    size_t pair_words; /* from the lines of two cells to those of the next two */
    int n_cells;
    int n_counted; /* n_cells, or one fewer if no lane has a missing call */

    uint16_t *memo;  /* the totals that come next, or NULL */
    ts_counts *kept; /* along a chain */

    /* Working space, with its length in lanes. A form is a weighted sum over segments, for each
     * suffix cell: one for each fold's own subjects, then one for each fold's training part. */
    int weighed_for_everyone;
    ts_lanes *totals, *complete;                    /* segments * cells */
    ts_lanes *sizes, *test_weights, *rule_weights;  /* segments */
    ts_lanes *class_sizes;                          /* classes */
    ts_lanes *class_counts;                         /* classes * cells */
    ts_lanes *forms, *whole_forms, *remaining_forms; /* 2 * folds * cells */
    ts_lanes *scales, *offsets, *tolerances;        /* folds */
    ts_lanes *parent_forms;                         /* prefix cells * cells, along a run */
    ts_lanes *contrasts;                            /* prefix cells * cells, for the gain */
    ts_counts *fold_counts;                         /* 2 * the segments of subtract_losses */
    float *fold_forms;                              /* two vectors for each of its folds */
    float *form_totals;                             /* 2 * folds numbers */
    ts_lanes *bounds;                               /* folds; out */
} ts_screen_state;

typedef struct {
    /* Prepares a new tile, given the block of all subjects. */
    void (*count_tile)(ts_screen_state *state, const uint32_t *everyone);
    /* Fills the bounds: one row, or one a fold for TS_BOUND_TRAINING. Returns whether any of
     * them reaches its row's cut-off. */
    int (*bound_sets)(ts_screen_state *state, const uint32_t *prefix, const int32_t *n_levels,
                      int prefix_order, const float *cutoffs);
    /* After TS_BOUND_FIT, takes off what cross-validation loses in two suffix cells of one prefix
     * cell, whose block has at most one list for each class and fold. Lanes that are already below
     * the cut-off may be passed over. */
    void (*subtract_losses)(ts_screen_state *state, const uint32_t *block, int n_folds,
                            int first_cell, float cutoff);
} ts_screen;

TS_DISPATCH(ts_screen, screen)

#endif

/* The screens that need each lane's whole table. lists.h explains tiles and prefixes.
 *
 * A table has a row for each prefix cell and a column for each suffix cell. tallies.h fills it.
 * deviances.h then finds the lanes whose tests may reach their critical values, or tables.c bounds
 * the residual score. Both leave room for rounding, and only decide what is scored exactly.
 */
#ifndef TUPLESTAT_TABLES_H
#define TUPLESTAT_TABLES_H

#include "lists.h"

typedef enum {
    TS_CASES,        /* a list for each class; every subject has the same risk */
    TS_BANDED_CASES, /* the same for each band, with its own risk */
    TS_RESIDUALS,    /* a list of all subjects, and one for each signed digit of the residuals */
    TS_CONTRASTS     /* the same, but prefix cells have the digits alone */
} ts_table_kind;

/* What a cell holds: its cases or its sum of residuals, its subjects, and its expected cases. */
enum { TS_SUM, TS_SIZE, TS_EXPECTED, TS_QUANTITIES };

enum { TS_JOINT, TS_CONDITIONAL, TS_INTERACTION, TS_TESTS };

typedef struct {
    ts_table_kind kind;
    const uint64_t *tile;
    size_t pair_words; /* from the lines of two cells to those of the next two */
    int n_cells;
    int n_counted; /* n_cells, or one fewer if no lane has a missing call */
    ts_counts *kept; /* along a chain */
    int n_lanes;
    int order;
    int32_t shape[16]; /* the levels of the prefix's factors, then those of the suffix's */

    const float *risks; /* by band */
    float least_risk, most_risk;

    /* A set whose statistic is below critical[test][its degrees of freedom] cannot be listed. Nor
     * can one whose joint statistic is below intercept + slope * its cells that hold a subject. */
    const float *critical[TS_TESTS];
    int uses[TS_TESTS];
    int rank; /* of the lower-order effects, were no cell empty */
    float intercept, slope;

    /* For the residual score. All but the cut-off and n_missing are in steps of the digits. */
    int over_subsets;
    float cutoff, total, rounding, largest; /* the sums of |r| and of its rounding; the most |r| */
    float n_missing, drift, lost; /* of the prefix; _table_bounds.pyx defines the last two */
    float *drifts, *losses;       /* the same of each suffix */

    /* Working space, with its length in lanes. */
    ts_lanes *table[TS_QUANTITIES];                            /* prefix cells * cells */
    ts_lanes *totals[TS_QUANTITIES], *complete[TS_QUANTITIES]; /* cells */
    ts_counts *counts;                                         /* 2 * lists of a block */
    float *list_weights;                                       /* 2 numbers a list */
    float *fits;                                               /* 4 vectors a cell of the table */
    float *bounds;                                             /* 1; out */
} ts_table_state;

typedef struct {
    /* Prepares a new tile, given the block of all subjects. */
    void (*tally_tile)(ts_table_state *state, const uint32_t *everyone);
    /* Fills the bounds, and returns whether any lane may be listed. A test's bound is infinite. */
    int (*bound_sets)(ts_table_state *state, const uint32_t *prefix);
} ts_tables;

TS_DISPATCH(ts_tables, tables)

#endif

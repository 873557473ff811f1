/* Sweeps that give a kernel's block sums without visiting pairs.
 *
 * A "sweep" takes weights and sums as [block][TS_SWEEP_LANES], with one replicate in each lane.
 * A "matrix" function fills [block][block] once, for when blocks are few. All add to `out`.
 */
#ifndef TUPLESTAT_SWEEPS_H
#define TUPLESTAT_SWEEPS_H

#include <stddef.h>

#include "cpu.h"

#define TS_SWEEP_LANES 16
#define TS_SWEEP_AHEAD 12 /* how many rows early memory is asked for */

/* Query q adds factor[q] times the sum of value[t], over the sources low[q] <= t < high[q].
 * Neither end ever decreases, so one running sum serves all the queries. */
typedef struct {
    ptrdiff_t n_queries;
    const ptrdiff_t *source_block, *query_block, *low, *high;
    const double *value, *factor;
} ts_window;

/* One column in ascending order. Group g of equal values is starts[g] to starts[g + 1] - 1. */
typedef struct {
    ptrdiff_t n_groups;
    const ptrdiff_t *starts, *block;
    const ptrdiff_t *slot; /* the place in y's order, and then TS_SWEEP_AHEAD zeros */
    const double *own;     /* the sum of sign(x_s - x_t) over its own block */
} ts_ranked;

typedef struct {
    void (*window_sweep)(const ts_window *window, const double *weights, double *out);
    /* `running` is n_blocks zeros. */
    void (*window_matrix)(const ts_window *window, ptrdiff_t n_blocks, double *running,
                          double *out);
    /* The kernel is `factor` on each inverted pair of the permutation `rank`.
     * A call takes the items and the ranks from `first` to `stop`. `tree` is n + 2 rows, which
     * start as zeros and carry the state from call to call. */
    void (*inversion_sweep)(ptrdiff_t n, ptrdiff_t first, ptrdiff_t stop, const ptrdiff_t *rank,
                            const ptrdiff_t *block, const ptrdiff_t *block_by_rank, double factor,
                            const double *weights, double *tree, double *out);
    /* Counts each inverted pair once, in the row of its later member. `items` holds n pairs
     * (rank, block); it and `spare`, of n + 1 pairs, are overwritten. The ranks run from `least`.
     * Unless it may `recurse`, it counts only the pairs across the middle rank, and leaves the
     * n / 2 lower items before the others, for two further calls. */
    void (*inversion_matrix)(ptrdiff_t n, int least, int recurse, int *items, int *spare,
                             ptrdiff_t n_blocks, double *running, double *out);
    /* With a_s and b_s the weighted sums of sign(x_s - x_t) and sign(y_s - y_t) over other blocks,
     * each block's sum of a_s b_s. `slots` is 2 n rows of scratch. */
    void (*sign_products)(const ts_ranked *x, const ts_ranked *y, ptrdiff_t n_blocks,
                          const double *lengths, const double *weights, double *slots,
                          double *out);
    /* The derivative of sum w_s a_s b_s by each block's weight. `own_x` is x's `own` in y's order,
     * and `slots` is n rows of scratch. */
    void (*sign_product_gradient)(const ts_ranked *x, const ts_ranked *y, const double *own_x,
                                  ptrdiff_t n_blocks, const double *lengths, const double *weights,
                                  double *slots, double *out);
    /* The gradient of the polynomial whose coefficients are `packed`, in colexicographic order. */
    void (*tuple_sweep)(const double *packed, int degree, ptrdiff_t n_blocks,
                        const double *weights, double *out);
} ts_sweeps;

TS_DISPATCH(ts_sweeps, sweeps)

#endif

/* Plain loops over the lanes, which the compiler turns into each path's vector instructions.
 * Lanes never mix and sums keep their order, so every path gives the same bits. */
#include "sweeps.h"

#include <string.h>

#define LANES TS_SWEEP_LANES
#define AHEAD TS_SWEEP_AHEAD
#if defined(__GNUC__) && !defined(__clang__)
/* GCC vectorises these loops reliably only if it has not unrolled them first. */
#define EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 4") for (int k = 0; k < LANES; k++)
#else
#define EACH_LANE for (int k = 0; k < LANES; k++)
#endif

/* Below this many items, visiting the pairs is quicker than splitting again. */
#define FEW_ITEMS 96

TS_INLINE void add(double *TS_RESTRICT to, const double *TS_RESTRICT from) {
    EACH_LANE to[k] += from[k];
}

TS_INLINE void subtract(double *TS_RESTRICT to, const double *TS_RESTRICT from) {
    EACH_LANE to[k] -= from[k];
}

TS_INLINE void prefetch(const double *lanes) {
    TS_PREFETCH(lanes);
    TS_PREFETCH(lanes + LANES / 2);
}

TS_INLINE void add_scaled(double *TS_RESTRICT to, double factor, const double *TS_RESTRICT from) {
    EACH_LANE to[k] += factor * from[k];
}

static void window_sweep(const ts_window *window, const double *weights, double *out) {
    const ts_window w = *window;
    double running[LANES] = {0};
    ptrdiff_t low = 0, high = 0;
    for (ptrdiff_t q = 0; q < w.n_queries; q++) {
        if (w.low[q] >= high) {
            EACH_LANE running[k] = 0;
            low = high = w.low[q];
        }
        for (; high < w.high[q]; high++)
            add_scaled(running, w.value[high], weights + LANES * w.source_block[high]);
        for (; low < w.low[q]; low++)
            add_scaled(running, -w.value[low], weights + LANES * w.source_block[low]);
        add_scaled(out + LANES * w.query_block[q], w.factor[q], running);
    }
}

static void window_matrix(const ts_window *window, ptrdiff_t n_blocks, double *TS_RESTRICT running,
                          double *TS_RESTRICT out) {
    const ts_window w = *window;
    ptrdiff_t low = 0, high = 0;
    for (ptrdiff_t q = 0; q < w.n_queries; q++) {
        for (; high < w.high[q]; high++) running[w.source_block[high]] += w.value[high];
        for (; low < w.low[q]; low++) running[w.source_block[low]] -= w.value[low];
        double *row = out + n_blocks * w.query_block[q];
        const double factor = w.factor[q];
        for (ptrdiff_t j = 0; j < n_blocks; j++) row[j] += factor * running[j];
    }
}

/* An item is inverted with those before it and those below it, except the ones that are both. */
static void inversion_sweep(ptrdiff_t n, ptrdiff_t first, ptrdiff_t stop, const ptrdiff_t *rank,
                            const ptrdiff_t *block, const ptrdiff_t *block_by_rank, double factor,
                            const double *weights, double *tree, double *out) {
    double before[LANES], below[LANES]; /* kept in the two rows that are not nodes */
    memcpy(before, tree, sizeof before);
    memcpy(below, tree + LANES * (n + 1), sizeof below);
    for (ptrdiff_t s = first; s < stop; s++) {
        double both[LANES] = {0}, weight[LANES];
        double *sums = out + LANES * block[s];
        memcpy(weight, weights + LANES * block[s], sizeof weight);
        if (s + AHEAD < n) {
            prefetch(weights + LANES * block[s + AHEAD]);
            prefetch(out + LANES * block[s + AHEAD]);
            prefetch(tree + LANES * rank[s + AHEAD]);
            prefetch(tree + LANES * (rank[s + AHEAD] + 1));
        }
        for (ptrdiff_t node = rank[s]; node > 0; node &= node - 1) add(both, tree + LANES * node);
        for (ptrdiff_t node = rank[s] + 1; node <= n; node += node & -node)
            add(tree + LANES * node, weight);
        EACH_LANE sums[k] += factor * (before[k] - 2 * both[k]);
        add(before, weight);
    }
    for (ptrdiff_t r = first; r < stop; r++) {
        add_scaled(out + LANES * block_by_rank[r], factor, below);
        add(below, weights + LANES * block_by_rank[r]);
    }
    memcpy(tree, before, sizeof before);
    memcpy(tree + LANES * (n + 1), below, sizeof below);
}

/* The items hold the ranks from `least` up. Count the pairs across the middle rank, and recurse. */
static void split_inversions(ptrdiff_t n, int least, int recurse, int *items, int *spare,
                             ptrdiff_t n_blocks, double *TS_RESTRICT running,
                             double *TS_RESTRICT out) {
    if (n <= FEW_ITEMS) {
        for (ptrdiff_t s = 1; s < n; s++) {
            double *row = out + n_blocks * items[2 * s + 1];
            int n_above = 0, above[FEW_ITEMS];
            for (ptrdiff_t t = 0; t < s; t++) {
                above[n_above] = items[2 * t + 1];
                n_above += items[2 * t] > items[2 * s];
            }
            for (int t = 0; t < n_above; t++) row[above[t]] += 1;
        }
        return;
    }
    const int middle = least + (int)(n / 2);
    ptrdiff_t n_low = 0, n_high = 0;
    memset(running, 0, n_blocks * sizeof *running);
    for (ptrdiff_t s = 0; s < n; s++) {
        const int rank = items[2 * s], block = items[2 * s + 1];
        if (rank >= middle) {
            running[block] += 1;
            spare[2 * n_high] = rank;
            spare[2 * n_high++ + 1] = block;
        } else {
            double *row = out + n_blocks * block;
            for (ptrdiff_t j = 0; j < n_blocks; j++) row[j] += running[j];
            items[2 * n_low] = rank;
            items[2 * n_low++ + 1] = block;
        }
    }
    memcpy(items + 2 * n_low, spare, 2 * n_high * sizeof *items);
    if (!recurse) return;
    split_inversions(n_low, least, 1, items, spare, n_blocks, running, out);
    split_inversions(n_high, middle, 1, items + 2 * n_low, spare, n_blocks, running, out);
}

/* A signed sum is (weight below) - (weight above). It starts at minus the total, and passing a
 * group adds the group's weight twice: once before its members read it, and once after. A row that
 * is tied with no other does all that in one step. */
TS_INLINE void sum_weights(const ts_ranked *x, ptrdiff_t first, ptrdiff_t stop,
                           const double *weights, double *group) {
    EACH_LANE group[k] = 0;
    for (ptrdiff_t t = first; t < stop; t++) add(group, weights + LANES * x->block[t]);
}

TS_INLINE void start_signs(ptrdiff_t n_blocks, const double *lengths, const double *weights,
                           double *sign) {
    EACH_LANE sign[k] = 0;
    for (ptrdiff_t i = 0; i < n_blocks; i++) add_scaled(sign, -lengths[i], weights + LANES * i);
}

static void signed_sums(const ts_ranked *column, ptrdiff_t n_blocks, const double *lengths,
                        const double *weights, double *sums) {
    const ts_ranked x = *column;
    double sign[LANES], group[LANES];
    start_signs(n_blocks, lengths, weights, sign);
    for (ptrdiff_t g = 0; g < x.n_groups; g++) {
        const ptrdiff_t first = x.starts[g], stop = x.starts[g + 1];
        prefetch(sums + LANES * x.slot[first + AHEAD]);
        if (stop == first + 1) {
            const double *w = weights + LANES * x.block[first], self = 1 - x.own[first];
            double *a = sums + LANES * x.slot[first];
            EACH_LANE {
                const double weight = w[k];
                a[k] = sign[k] + self * weight;
                sign[k] += weight + weight;
            }
            continue;
        }
        sum_weights(&x, first, stop, weights, group);
        add(sign, group);
        for (ptrdiff_t t = first; t < stop; t++) {
            const double *w = weights + LANES * x.block[t], own = x.own[t];
            double *a = sums + LANES * x.slot[t];
            EACH_LANE a[k] = sign[k] - own * w[k];
        }
        add(sign, group);
    }
}

/* Walks y with each a_s in its slot, and leaves w_s b_s there. */
static void gradient_along_y(const ts_ranked *column, const double *own_x, ptrdiff_t n_blocks,
                             const double *lengths, const double *weights, double *slots,
                             double *out) {
    const ts_ranked y = *column;
    double sign[LANES], group[LANES], passed[LANES] = {0};
    start_signs(n_blocks, lengths, weights, sign);
    for (ptrdiff_t g = 0; g < y.n_groups; g++) {
        const ptrdiff_t first = y.starts[g], stop = y.starts[g + 1];
        if (stop == first + 1) {
            const double *w = weights + LANES * y.block[first];
            const double self = 1 - y.own[first], other = 1 + y.own[first], own = own_x[first];
            double *slot = slots + LANES * first, *sums = out + LANES * y.block[first];
            EACH_LANE {
                const double weight = w[k], a = slot[k], b = sign[k] + self * weight;
                const double twice = weight + weight, carried = weight * b;
                sums[k] += a * (b - other * weight) - (own * carried + passed[k]);
                slot[k] = carried;
                sign[k] += twice;
                passed[k] += twice * a;
            }
            continue;
        }
        sum_weights(&y, first, stop, weights, group);
        add(sign, group);
        double carried[LANES] = {0};
        for (ptrdiff_t t = first; t < stop; t++) {
            const double *w = weights + LANES * y.block[t], own_y = y.own[t], own = own_x[t];
            double *slot = slots + LANES * t, *sums = out + LANES * y.block[t];
            EACH_LANE {
                const double weight = w[k], a = slot[k], b = sign[k] - own_y * weight;
                sums[k] += a * b - weight * (a * own_y + b * own);
                carried[k] += weight * a;
                slot[k] = weight * b;
            }
        }
        add(sign, group);
        add(passed, carried);
        for (ptrdiff_t t = first; t < stop; t++) subtract(out + LANES * y.block[t], passed);
        add(passed, carried);
    }
    for (ptrdiff_t i = 0; i < n_blocks; i++) add_scaled(out + LANES * i, lengths[i] / 2, passed);
}

static void gradient_along_x(const ts_ranked *column, ptrdiff_t n_blocks, const double *lengths,
                             const double *slots, double *out) {
    const ts_ranked x = *column;
    double passed[LANES] = {0};
    for (ptrdiff_t g = 0; g < x.n_groups; g++) {
        const ptrdiff_t first = x.starts[g], stop = x.starts[g + 1];
        double carried[LANES];
        prefetch(slots + LANES * x.slot[first + AHEAD]);
        EACH_LANE carried[k] = slots[LANES * x.slot[first] + k];
        for (ptrdiff_t t = first + 1; t < stop; t++) add(carried, slots + LANES * x.slot[t]);
        add(passed, carried);
        for (ptrdiff_t t = first; t < stop; t++) subtract(out + LANES * x.block[t], passed);
        add(passed, carried);
    }
    for (ptrdiff_t i = 0; i < n_blocks; i++) add_scaled(out + LANES * i, lengths[i] / 2, passed);
}

static void sign_product_gradient(const ts_ranked *x, const ts_ranked *y, const double *own_x,
                                  ptrdiff_t n_blocks, const double *lengths, const double *weights,
                                  double *slots, double *out) {
    signed_sums(x, n_blocks, lengths, weights, slots);
    gradient_along_y(y, own_x, n_blocks, lengths, weights, slots, out);
    gradient_along_x(x, n_blocks, lengths, slots, out);
}

static void sign_products(const ts_ranked *x, const ts_ranked *y, ptrdiff_t n_blocks,
                          const double *lengths, const double *weights, double *slots,
                          double *out) {
    const ptrdiff_t n = y->starts[y->n_groups];
    const double *a = slots, *b = slots + LANES * n;
    signed_sums(x, n_blocks, lengths, weights, slots);
    signed_sums(y, n_blocks, lengths, weights, slots + LANES * n);
    for (ptrdiff_t t = 0; t < n; t++, a += LANES, b += LANES) {
        double *sums = out + LANES * y->block[t];
        EACH_LANE sums[k] += a[k] * b[k];
    }
}

/* Sums over tuples of `degree` blocks below `top`, whose later members' weights multiply to
 * `outer`. Gives that sum in `value`, and returns the next unread coefficient. */
static const double *sweep_tuples_below(const double *packed, int degree, ptrdiff_t top,
                                        const double *outer, const double *weights, double *out,
                                        double *value) {
    double total[LANES] = {0}, product[LANES];
    memcpy(product, outer, sizeof product);
    if (degree == 1) {
        for (ptrdiff_t i = 0; i < top; i++) {
            add_scaled(total, packed[i], weights + LANES * i);
            add_scaled(out + LANES * i, packed[i], product);
        }
        packed += top;
    } else {
        for (ptrdiff_t i = degree - 1; i < top; i++) {
            const double *weight = weights + LANES * i;
            double further[LANES], inner[LANES];
            EACH_LANE further[k] = product[k] * weight[k];
            packed = sweep_tuples_below(packed, degree - 1, i, further, weights, out, inner);
            EACH_LANE out[LANES * i + k] += product[k] * inner[k];
            EACH_LANE total[k] += weight[k] * inner[k];
        }
    }
    memcpy(value, total, sizeof total);
    return packed;
}

static void tuple_sweep(const double *packed, int degree, ptrdiff_t n_blocks,
                        const double *weights, double *out) {
    double ones[LANES], value[LANES];
    EACH_LANE ones[k] = 1;
    sweep_tuples_below(packed, degree, n_blocks, ones, weights, out, value);
}

const ts_sweeps TS_VARIANT(sweeps) = {
    window_sweep,  window_matrix,         inversion_sweep, split_inversions,
    sign_products, sign_product_gradient, tuple_sweep,
};

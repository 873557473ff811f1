/* What every screen works on: a tile of 256 suffixes, and a prefix as lists of its subjects.
 *
 * The sets share a prefix of factors, and each lane adds its own suffix. A tile holds the suffixes
 * transposed: each subject has one line for every two suffix cells, whose bits say in which lanes
 * the subject falls in those cells. Adding up the lines of the subjects in one prefix cell, with
 * carry-save adders, then counts a row of all 256 tables. This costs under five bit operations a
 * subject (two with AVX-512), needs no population count and no horizontal sum, and never visits the
 * subjects of the commonest prefix cell, whose row is what remains of the tile's totals.
 *
 * A prefix is a stream of 32-bit words:
 *     prefix = n_listed, index of the remaining cell, the block of subjects with a missing call,
 *              n_listed blocks
 *     block  = index of the cell, n_lists, n_lists lists
 *     list   = label, n_lines, the lines' offsets, padded with the spare line to a multiple of 8
 *
 * A label is a segment's number, unless it has one of the marks below.
 *
 * A linked SNP differs from its neighbour in few subjects. Such prefixes make a chain, along which
 * each list's counts are kept, and only the subjects that enter or leave it are visited:
 *     chained list = label, size, place of the kept counts, the list of those that enter, the list
 *                    of those that leave
 * The first of the two has the label 1 at the start of a chain, where nothing is kept yet.
 */
#ifndef TUPLESTAT_LISTS_H
#define TUPLESTAT_LISTS_H

#include "masks.h"

enum {
    TS_LANES = 256,
    TS_MAX_LIST = 65528,
    TS_UNLISTED = 1 << 30, /* the list has a size, but no lines */
    TS_DIGIT = 1 << 29,    /* its subjects' weights have a 1 at the binary place in the low bits */
    TS_NEGATIVE = 1 << 28, /* with TS_DIGIT, a -1 */
    TS_CHAINED = 1 << 27
};

typedef float ts_lanes[TS_LANES];
typedef uint16_t ts_counts[TS_LANES];

/* Counts leave the adders by bit of each byte, then by byte. */
static inline int ts_bit_of_lane(int lane) { return lane % 32 * 8 + lane / 32; }

#endif

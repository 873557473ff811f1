/* Loops over the lanes, and over the lists of a block. */
#ifndef TUPLESTAT_LANES_H
#define TUPLESTAT_LANES_H

#include <string.h>

#include "floatvector.h"
#include "lists.h"

#define EACH_LANE for (int i = 0; i < TS_LANES; i++)
#define EACH_VECTOR for (int i = 0; i < TS_LANES; i += VECTOR_FLOATS)

/* A few vectors at a time stay in registers, across a loop over cells or lists. */
#define STRIP 4
#define EACH_STRIP for (int first = 0; first < TS_LANES; first += STRIP * VECTOR_FLOATS)
#define IN_STRIP for (int v = 0, i = first; v < STRIP; v++, i += VECTOR_FLOATS)

TS_INLINE float larger(float a, float b) { return a > b ? a : b; }

TS_INLINE void clear(ts_lanes *rows, size_t n_rows) { memset(rows, 0, n_rows * sizeof *rows); }

TS_INLINE void add_lanes(float *TS_RESTRICT sum, const float *TS_RESTRICT term) {
    EACH_LANE sum[i] += term[i];
}

TS_INLINE int padded(uint32_t n_lines) { return (int)(n_lines + 7) & ~7; }

TS_INLINE int segment_of(const uint32_t *list) { return (int)list[0] & (TS_CHAINED - 1); }

TS_INLINE const uint32_t *past_lines(const uint32_t *list) { return list + 2 + padded(list[1]); }

TS_INLINE const uint32_t *next_list(const uint32_t *list) {
    if (list[0] & TS_CHAINED) return past_lines(past_lines(list + 3));
    return list[0] & TS_UNLISTED ? list + 2 : past_lines(list);
}

#endif

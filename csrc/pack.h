/* From calls to bit planes, for the common case of three values and a missing code. */
#ifndef TUPLESTAT_PACK_H
#define TUPLESTAT_PACK_H

#include <stddef.h>
#include <stdint.h>

#include "cpu.h"

enum { TS_INT8, TS_INT16, TS_INT32, TS_INT64, TS_FLOAT32, TS_FLOAT64, TS_N_TYPES };
enum { TS_PACK_TILE = 2048, TS_PACK_WORDS = 8 };

/* `known` holds four values of the calls' type: those of codes 0 (missing, as NaN is too), 1, 2
 * and 3. If no value means missing, the first repeats the second.
 * Factor j gets rows 2j and 2j + 1 of `planes`, and other[j] is set if it has a fifth value.
 * `stride` is in bytes, between subjects (by_subject) or factors (by_factor); the other axis is
 * contiguous. `scratch` holds 2 * TS_PACK_WORDS * TS_PACK_TILE words. */
typedef void (*ts_pack_function)(int type, const char *calls, ptrdiff_t stride,
                                 ptrdiff_t n_subjects, ptrdiff_t n_factors, const void *known,
                                 uint64_t *planes, uint8_t *other, uint64_t *scratch);

typedef struct {
    ts_pack_function by_subject, by_factor;
    /* Adds to counts[code] the subjects of `mask` with that code, for codes 1 to n_levels. */
    void (*count)(const uint64_t *planes, int n_planes, int n_levels, const uint64_t *mask,
                  ptrdiff_t n_words, int32_t *counts);
} ts_packer;

TS_DISPATCH(ts_packer, packer)

#endif

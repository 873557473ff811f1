/* Every lane is summed in the same order on every path. */
#include "relationship.h"

#include <string.h>

/* Sums that pass through memory were slower in vectors of eight, on Zen 5. */
#if defined(TS_AVX512) || defined(TS_AVX2)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif

#ifdef __GNUC__
typedef double part __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
#else
typedef double part;
#endif

enum { PARTS = TS_BLOCK_WIDTH * sizeof(double) / sizeof(part) };
typedef part row[PARTS];

#define EACH_PART for (int p = 0; p < PARTS; p++)

/* For two SNPs, from the sums by pair of calls to the terms of Z Z' block. */
TS_INLINE void pair_terms(row *sums, const double *values, row *terms) {
    EACH_PART {
        part first = {0}, second = {0};
        for (int pair = 0; pair < 16; pair++) {
            first += sums[pair][p] * values[pair & 3];
            second += sums[pair][p] * values[4 + (pair >> 2)];
        }
        for (int call = 0; call < 4; call++) {
            terms[call][p] = first * values[call];
            terms[4 + call][p] = second * values[4 + call];
        }
    }
}

static void add_terms(const uint8_t *tile, ptrdiff_t n_subjects, const double *all_terms,
                      double *out, double *space) {
    row *tables = (row *)space, *totals = (row *)out;
    for (int byte = 0; byte < 4; byte++) {
        const row *terms = (const row *)all_terms + 16 * byte;
        EACH_PART {
            part low[16];
            for (int pair = 0; pair < 16; pair++)
                low[pair] = terms[pair & 3][p] + terms[4 + (pair >> 2)][p];
            for (int upper = 0; upper < 16; upper++) {
                const part high = terms[8 + (upper & 3)][p] + terms[12 + (upper >> 2)][p];
                for (int pair = 0; pair < 16; pair++)
                    tables[256 * byte + 16 * upper + pair][p] = low[pair] + high;
            }
        }
    }
    for (ptrdiff_t i = 0; i < n_subjects; i++, tile += 4) {
        const part *a = tables[tile[0]], *b = (tables + 256)[tile[1]];
        const part *c = (tables + 512)[tile[2]], *d = (tables + 768)[tile[3]];
        EACH_PART totals[i][p] += (a[p] + b[p]) + (c[p] + d[p]);
    }
}

static void multiply(const uint8_t *tile, ptrdiff_t n_subjects, const double *values,
                     const double *block, double *out, double *space) {
    row *tables = (row *)space, terms[4 * TS_TILE_SNPS];
    memset(tables, 0, TS_TABLE_ROWS * sizeof(row));
    for (ptrdiff_t i = 0; i < n_subjects; i++) {
        const uint8_t *bytes = tile + 4 * i;
        part *a = tables[bytes[0]], *b = (tables + 256)[bytes[1]];
        part *c = (tables + 512)[bytes[2]], *d = (tables + 768)[bytes[3]];
        EACH_PART {
            const part entry = ((const row *)block)[i][p];
            a[p] += entry, b[p] += entry, c[p] += entry, d[p] += entry;
        }
    }
    for (int byte = 0; byte < 4; byte++) {
        row low[16], high[16];
        EACH_PART {
            part columns[16];
            memset(columns, 0, sizeof(columns));
            for (int upper = 0; upper < 16; upper++) {
                part across = {0};
                for (int pair = 0; pair < 16; pair++) {
                    const part sum = tables[256 * byte + 16 * upper + pair][p];
                    columns[pair] += sum, across += sum;
                }
                high[upper][p] = across;
            }
            for (int pair = 0; pair < 16; pair++) low[pair][p] = columns[pair];
        }
        pair_terms(low, values + 16 * byte, terms + 16 * byte);
        pair_terms(high, values + 16 * byte + 8, terms + 16 * byte + 8);
    }
    add_terms(tile, n_subjects, (const double *)terms, out, space);
}

const ts_relationship TS_VARIANT(relationship) = {multiply, add_terms};

/* Products with the matrix Z of standardised calls, a row a subject, without unpacking it.
 *
 * A tile holds TS_TILE_SNPS SNPs in four bytes a subject: a byte has four calls of two bits, the
 * first SNP lowest. A block has TS_BLOCK_WIDTH doubles a subject. Subjects with the same byte share
 * a row of a table, so four calls cost one vector addition, whatever they stand for.
 */
#ifndef TUPLESTAT_RELATIONSHIP_H
#define TUPLESTAT_RELATIONSHIP_H

#include <stddef.h>
#include <stdint.h>

#include "cpu.h"

enum { TS_TILE_SNPS = 16, TS_BLOCK_WIDTH = 8, TS_TABLE_ROWS = 4 * 256 };

/* Both functions work on one tile and add to the block `out`. `tables` is working space for
 * TS_TABLE_ROWS rows of a block. */
typedef struct {
    /* Z Z' block, where values[SNP][call] is the entry of Z. */
    void (*multiply)(const uint8_t *tile, ptrdiff_t n_subjects, const double *values,
                     const double *block, double *out, double *tables);
    /* For each subject, the sum over SNPs of terms[SNP][call], which is a row of a block. */
    void (*add_terms)(const uint8_t *tile, ptrdiff_t n_subjects, const double *terms, double *out,
                      double *tables);
} ts_relationship;

TS_DISPATCH(ts_relationship, relationship)

#endif

/* Sparse products, and their adjoint. matrices.py lays out the blocks: a column of one is
 * STACKED vectors, with a row in the place of each cell. */

#undef CELLS
#define CELLS ROWS_IN_VECTOR /* See Build.for_products. */

#include "gather.h"

INLINE wide in_every_cell(const lanes *slot) {
#if LANES == 1 || CELLS == 1
    return *slot - zeros;
#else /* Two floats, which move as one word. */
    typedef long long bits __attribute__((may_alias, aligned(sizeof(real))));
    typedef long long copies __attribute__((vector_size(sizeof(wide))));
    return (wide)(*(const bits *)slot + (copies){0});
#endif
}

#define SLOTS_OF(column) ((lanes *)((real *)source + (column).offset))

INLINE void multiply(const int width, lanes *work, lanes *source, const block *b, const column *k,
                     lanes chosen) {
    const int turns = STACKED * width > 4 ? 1 : STACKED * width > 2 ? 2 : PACK; /* Hide latency. */
    wide sum[PACK][STACKED][2] = {0};
    for (const column *end = k + b->columns; k < end; k += PACK) EACH(j, PACK) EACH(c, width) {
        wide x = in_every_cell(SLOTS_OF(k[j]) + c);
        EACH(i, STACKED) sum[j % turns][i][c] += k[j].value[i] * x;
    }
    EACH(i, STACKED) EACH(c, width) {
        EACH(j, turns - 1) sum[0][i][c] += sum[j + 1][i][c];
        EACH(r, CELLS) {
            lanes *y = work + b->target[i][r] + c, result = (by_cell){sum[0][i][c]}.cell[r];
            *y = LANES == 1 ? result : where_positive(chosen, result, *y);
        }
    }
}

KERNEL(product, matrix) {
    union { lanes all; real lane[LANES]; } chosen = {work[a->per_dt]};
    EACH(l, LANES) chosen.lane[l] = !a->only_per_dt || chosen.lane[l] == (real)a->only_per_dt;
    const column *k = a->columns;
    for (const block *b = a->blocks, *end = b + a->num_blocks; b < end; k += b++->columns)
        if (b->width == 2) multiply(2, work, work + a->source, b, k, chosen.all);
        else multiply(1, work, work + a->source, b, k, chosen.all);
}

INLINE void spread(const int width, lanes *work, lanes *source, const block *b, const column *k) {
    wide moved[STACKED][2];
    EACH(i, STACKED) EACH(c, width) moved[i][c] = gather(work + c, b->target[i]);
    EACH(i, STACKED) EACH(c, width) EACH(r, CELLS) work[b->target[i][r] + c] = zero;
    for (const column *end = k + b->columns; k < end; k++) EACH(c, width) {
        wide sum = k->value[0] * moved[0][c];
        EACH(i, STACKED - 1) sum += k->value[i + 1] * moved[i + 1][c];
        SLOTS_OF(*k)[c] += sum_of_cells(sum);
    }
}

/* The adjoint acts on every lane, because all lanes of an adjoint run have the same time step. */
KERNEL(product_transposed, matrix) {
    const column *k = a->columns + a->num_columns;
    for (const block *b = a->blocks + a->num_blocks; b-- > a->blocks;) {
        k -= b->columns;
        if (b->width == 2) spread(2, work, work + a->source, b, k);
        else spread(1, work, work + a->source, b, k);
    }
}

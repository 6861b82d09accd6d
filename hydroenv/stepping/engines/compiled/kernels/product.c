/* Sparse products, and their adjoint. matrices.py lays out the blocks: a column of one is
 * STACKED vectors, with a row in the place of each cell. */

#undef CELLS
#define CELLS ROWS_IN_VECTOR /* See Build.for_products. */

#include "gather.h"

INLINE wide in_every_cell(const lanes *slot) {
#if LANES == 1 || CELLS == 1
    return *slot - zeros;
#else /* Two floats, which move as one word. */
    typedef int64_t bits __attribute__((may_alias, aligned(sizeof(real))));
    typedef int64_t copies __attribute__((vector_size(sizeof(wide))));
    return (wide)(*(const bits *)slot + (copies){0});
#endif
}

#define SLOTS_OF(column) ((lanes *)((real *)source + (column).offset))

/* Returns 1 in the lanes that a product changes, and 0 in the others. */
INLINE lanes chosen_lanes(const lanes *work, const matrix *a) {
    by_lane chosen = {work[a->per_dt]};
    EACH(l, LANES) chosen.lane[l] = !a->only_per_dt || chosen.lane[l] == (real)a->only_per_dt;
    return chosen.all;
}

INLINE void put_rows(lanes *work, const int target[CELLS], wide rows, lanes chosen) {
    EACH(r, CELLS) {
        lanes *y = work + target[r], result = (by_cell){rows}.cell[r];
        *y = LANES == 1 ? result : where_positive(chosen, result, *y);
    }
}

/* Several partial sums hide the latency of an addition. But where `mixed_product` may stand in for
 * this kernel, a row is one sum, so that a further entry of 0 changes no bit of it. */
INLINE void multiply(const int width, lanes *work, lanes *source, const block *b, const column *k,
                     lanes chosen) {
    const int turns = LANES >= MIXED || STACKED * width > 4 ? 1 : STACKED * width > 2 ? 2 : PACK;
    wide sum[PACK][STACKED][2] = {0};
    for (const column *end = k + b->columns; k < end; k += PACK) EACH(j, PACK) EACH(c, width) {
        wide x = in_every_cell(SLOTS_OF(k[j]) + c);
        EACH(i, STACKED) sum[j % turns][i][c] += k[j].value[i] * x;
    }
    EACH(i, STACKED) EACH(c, width) {
        EACH(j, turns - 1) sum[0][i][c] += sum[j + 1][i][c];
        put_rows(work + c, b->target[i], sum[0][i][c], chosen);
    }
}

KERNEL(product, matrix) {
    const lanes chosen = chosen_lanes(work, a);
    const column *k = a->columns;
    for (const block *b = a->blocks, *end = b + a->num_blocks; b < end; k += b++->columns)
        if (b->width == 2) multiply(2, work, work + a->source, b, k, chosen);
        else multiply(1, work, work + a->source, b, k, chosen);
}

INLINE void spread(const int width, lanes *work, lanes *source, const block *b, const column *k,
                   lanes chosen) {
    wide moved[STACKED][2];
    EACH(i, STACKED) EACH(c, width) {
        by_cell rows = {gather(work + c, b->target[i])};
        if (LANES > 1) EACH(r, CELLS) rows.cell[r] = where_positive(chosen, rows.cell[r], zero);
        moved[i][c] = rows.all;
    }
    EACH(i, STACKED) EACH(c, width) put_rows(work + c, b->target[i], zeros, chosen);
    for (const column *end = k + b->columns; k < end; k++) EACH(c, width) {
        wide sum = k->value[0] * moved[0][c];
        EACH(i, STACKED - 1) sum += k->value[i + 1] * moved[i + 1][c];
        SLOTS_OF(*k)[c] += sum_of_cells(sum);
    }
}

KERNEL(product_transposed, matrix) {
    const lanes chosen = chosen_lanes(work, a);
    const column *k = a->columns + a->num_columns;
    for (const block *b = a->blocks + a->num_blocks; b-- > a->blocks;) {
        k -= b->columns;
        if (b->width == 2) spread(2, work, work + a->source, b, k, chosen);
        else spread(1, work, work + a->source, b, k, chosen);
    }
}

#if LANES >= MIXED /* ---- A product with the matrix of each lane's own time step: see mixing.py. ---- */

typedef __typeof__(_Generic((real)0, float: 0, double: (int64_t)0)) indices
    __attribute__((vector_size(sizeof(lanes))));

/* Lane l takes values[index[l]], where each index lies from `first` to `first + MIXED - 1`. Clang has
 * no such shuffle of its own: it would move one lane at a time, through memory. */
INLINE lanes shuffled(lanes values, indices index, __attribute__((unused)) const int first) {
#if !defined(__clang__)
    return __builtin_shuffle(values, index);
#elif defined(__AVX2__)
    typedef float floats __attribute__((vector_size(sizeof(lanes))));
    typedef int ints __attribute__((vector_size(sizeof(lanes))));
#if LANES * REAL_BYTES == 64
#define PERMUTE __builtin_ia32_permvarsf512
#elif LANES * REAL_BYTES == 32
#define PERMUTE __builtin_ia32_permvarsf256
#else
#define PERMUTE __builtin_ia32_vpermilvarps
#endif
#if REAL_BYTES == 8 /* A double moves as two floats. */
    index = 2 * index + ((2 * index + 1) << 32);
#endif
    return (lanes)PERMUTE((floats)values, (ints)index);
#else
    indices bits = {0};
    EACH(m, MIXED) bits |= (index == first + m) & (indices)(values[first + m] - zero);
    return (lanes)bits;
#endif
}

/* Returns each lane's value in one row of a column. The load takes a whole vector, which several
 * rows may share, and which may reach into the following columns. */
INLINE lanes picked(const mixed_column *k, const int row, indices index) {
    const int first = row * MIXED % LANES;
    return shuffled(((const lanes *)k->value)[row * MIXED / LANES], index + first, first);
}

INLINE void multiply_mixed(const int width, lanes *work, lanes *source, const block *b,
                           const mixed_column *k, indices index, lanes chosen) {
    lanes sum[STACKED][2] = {0};
    for (const mixed_column *end = k + b->columns; k < end; k += PACK) EACH(j, PACK) EACH(i, STACKED) {
        const lanes value = picked(&k[j], i, index);
        EACH(c, width) sum[i][c] += value * SLOTS_OF(k[j])[c];
    }
    EACH(i, STACKED) EACH(c, width) put_rows(work + c, b->target[i], sum[i][c], chosen);
}

KERNEL(mixed_product, mixed_matrix) {
    indices index = {0};
    lanes chosen = zero;
    EACH(l, LANES) EACH(m, MIXED) if (work[a->per_dt][l] == a->per_dts[m]) index[l] = m, chosen[l] = 1;
    const mixed_column *k = a->columns;
    for (const block *b = a->blocks, *end = b + a->num_blocks; b < end; k += b++->columns)
        if (b->width == 2) multiply_mixed(2, work, work + a->source, b, k, index, chosen);
        else multiply_mixed(1, work, work + a->source, b, k, index, chosen);
}

#endif

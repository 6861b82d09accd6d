/* Moving values between a field's slots and the cells that lie side by side in a vector. */

#pragma once
#include "lanes.h"

enum { WIDTH = CELLS * LANES };
typedef const int places[CELLS];
typedef union { wide all; lanes cell[CELLS]; } by_cell;

#if CELLS == 1

INLINE wide gather(const lanes *field, places at) { return field[*at]; }

INLINE void gather_pair(const pair *field, places at, wide *x, wide *y) {
    *x = field[*at][0], *y = field[*at][1];
}

INLINE void scatter_pair(pair *field, places at, wide x, wide y) {
    field[*at][0] += x, field[*at][1] += y;
}

#else /* A pair moves in one piece, and shuffles separate its components. */

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef __typeof__(_Generic((real)0, float: 0, double: (int64_t)0)) order
    __attribute__((vector_size(sizeof(wide))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (order){__VA_ARGS__})
#endif

INLINE wide gather(const lanes *field, places at) {
    wide values = zeros;
    EACH(i, WIDTH) values[i] = ((const real *)&field[at[i / LANES]])[i % LANES];
    return values;
}

typedef double word __attribute__((may_alias, aligned(sizeof(real))));
typedef double words __attribute__((vector_size(sizeof(wide))));
enum { WORDS = sizeof(wide) / sizeof(word), PAIR_WORDS = 2 * WORDS / CELLS };

INLINE void gather_pair(const pair *field, places at, wide *x, wide *y) {
    words half[2] = {0};
    EACH(i, 2 * WORDS) half[i / WORDS][i % WORDS] = ((word *)field[at[i / PAIR_WORDS]])[i % PAIR_WORDS];
    *x = SHUFFLE((wide)half[0], (wide)half[1], UNZIP_0);
    *y = SHUFFLE((wide)half[0], (wide)half[1], UNZIP_1);
}

INLINE void scatter_pair(pair *field, places at, wide x, wide y) {
    union { wide half[2]; duo cell[CELLS]; } both = {{SHUFFLE(x, y, ZIP_0), SHUFFLE(x, y, ZIP_1)}};
    EACH(k, CELLS) *(duo *)field[at[k]] += both.cell[k];
}

#endif

INLINE void scatter(lanes *field, places at, wide values) {
    EACH(k, CELLS) field[at[k]] += (by_cell){values}.cell[k];
}

/* The sum works on whole vectors. Cell by cell, one environment's adjoint takes twice as long. */
#define FOLD(half) if (CELLS > half) values += SHUFFLE(values, values, SWAP_##half)

INLINE lanes sum_of_cells(wide values) {
#if CELLS > 1
    FOLD(8); FOLD(4); FOLD(2); FOLD(1);
#endif
    return (by_cell){values}.cell[0];
}

/* A comparison drops a NaN. `poison`, which is 0 or NaN, carries it into the result. */
INLINE lanes largest_of_cells(wide values, wide poison) {
    lanes largest = zero;
    EACH(k, CELLS) {
        lanes value = (by_cell){values}.cell[k];
        largest = where_positive(value - largest, value, largest);
    }
    return largest + sum_of_cells(poison);
}

/* Copying between the environments' separate arrays and the lanes of the work array.
 *
 * Entry i of each array belongs in the slot place[i]. Squares of LANES entries of LANES arrays are
 * transposed at once, so that memory is only ever touched in whole vectors.
 */

#include <string.h>

#include "lanes.h"

enum { HALF = LANES * LANES / 2 };
typedef union { lanes row[LANES]; real flat[LANES * LANES]; } square;

/* A perfect shuffle rotates the bits of each index by one, and compilers vectorise it. */
INLINE void transpose(square *s) {
    _Pragma("GCC unroll 4")
    for (int rotated = 1; rotated < LANES; rotated *= 2) {
        square was = *s;
        for (int i = 0; i < HALF; i++)
            s->flat[2 * i] = was.flat[i], s->flat[2 * i + 1] = was.flat[HALF + i];
    }
}

/* The last square overlaps the one before it. */
INLINE int square_at(int i, int count) { return i + LANES < count ? i : count - LANES; }

KERNEL(load, transfer) {
    for (int next = 0; next < a->count; next += LANES) {
        int i = square_at(next, a->count);
        square s;
        EACH(l, LANES) memcpy(&s.row[l], (real *)a->arrays[l] + i, sizeof(lanes));
        transpose(&s);
        EACH(k, LANES) work[a->place[i + k]] = s.row[k];
    }
}

/* A lane whose array is null is left out. */
KERNEL(store, transfer) {
    for (int next = 0; next < a->count; next += LANES) {
        int i = square_at(next, a->count);
        square s;
        EACH(k, LANES) s.row[k] = work[a->place[i + k]];
        transpose(&s);
        EACH(l, LANES) if (a->arrays[l]) memcpy((real *)a->arrays[l] + i, &s.row[l], sizeof(lanes));
    }
}

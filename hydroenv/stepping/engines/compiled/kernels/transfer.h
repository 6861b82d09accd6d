/* Copying between the environments' separate arrays and the lanes of the work array.
 *
 * Entry i of each array belongs in the slot place[i]. `arrays` has an array for each environment
 * of the group. An environment whose array is null is left out.
 */

#pragma once

#include "lanes.h"

#if SPANS /* The one environment's array is [entry][plane], and the planes fill the lanes. */

static void load(lanes *work, const plan *p, const int *place, real *const arrays[LANES]) {
    const lanes *value = (const lanes *)arrays[0];
    const int64_t entries = p->entries, blocks = p->blocks, size = p->size;
    for (int64_t i = 0; i < entries; i++)
        for (int64_t b = 0; b < blocks; b++) work[b * size + place[i]] = *value++;
}

static void store(const lanes *work, const plan *p, const int *place, real *const arrays[LANES]) {
    lanes *value = (lanes *)arrays[0];
    const int64_t entries = p->entries, blocks = p->blocks, size = p->size;
    for (int64_t i = 0; i < entries; i++)
        for (int64_t b = 0; b < blocks; b++) *value++ = work[b * size + place[i]];
}

#else /* Squares of LANES entries of LANES arrays are transposed at once, in whole vectors. */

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
INLINE int64_t square_at(int64_t i, int64_t count) { return i + LANES < count ? i : count - LANES; }

static void load(lanes *work, const plan *p, const int *place, real *const arrays[LANES]) {
    by_lane is_loaded;
    EACH(l, LANES) is_loaded.lane[l] = arrays[l] != 0;
    for (int64_t next = 0, entries = p->entries; next < entries; next += LANES) {
        const int64_t i = square_at(next, entries);
        square s;
        EACH(l, LANES) s.row[l] = arrays[l] ? *(const lanes *)(arrays[l] + i) : zero;
        transpose(&s);
        EACH(k, LANES) {
            lanes *slot = work + place[i + k];
            *slot = LANES == 1 ? s.row[k] : where_positive(is_loaded.all, s.row[k], *slot);
        }
    }
}

static void store(const lanes *work, const plan *p, const int *place, real *const arrays[LANES]) {
    for (int64_t next = 0, entries = p->entries; next < entries; next += LANES) {
        const int64_t i = square_at(next, entries);
        square s;
        EACH(k, LANES) s.row[k] = work[place[i + k]];
        transpose(&s);
        EACH(l, LANES) if (arrays[l]) __builtin_memcpy(arrays[l] + i, &s.row[l], sizeof(lanes));
    }
}

#endif

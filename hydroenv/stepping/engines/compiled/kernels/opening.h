/* The terms for fluid that enters through an open boundary, and their adjoints.
 *
 * fem/openings.py gives the formulas and their reasons. Sensitivities end in _bar.
 */

#pragma once
#include "lanes.h"

INLINE lanes positive_part(lanes x) { return where_positive(x, x, zero); }

INLINE lanes dot(const pair a, const pair b) { return a[0] * b[0] + a[1] * b[1]; }

/* A scalar's value at a point. */
INLINE lanes scalar_at(const point *p, const lanes *field) {
    lanes sum = zero;
    EACH(n, 6) sum += p->value[n] * field[p->node[n]];
    return sum;
}

/* A vector's value at a point, or its slope along the normal, as `basis` chooses. */
INLINE void vector_at(const point *p, const real basis[6], const pair *field, pair out) {
    EACH(e, 2) out[e] = zero;
    EACH(n, 6) EACH(e, 2) out[e] += basis[n] * field[p->node[n]][e];
}

INLINE lanes outward_speed(const point *p, const pair *u) {
    pair here;
    vector_at(p, p->value, u, here);
    return p->normal[0] * here[0] + p->normal[1] * here[1];
}

INLINE void outward_speed_transposed(const point *p, lanes speed_bar, pair *u_bar) {
    EACH(n, 6) EACH(e, 2) u_bar[p->node[n]][e] += p->value[n] * p->normal[e] * speed_bar;
}

/* ---- A scalar ---- */

INLINE void scalar_opening(const point *p, lanes *restrict r, const pair *u, const lanes *f) {
    const lanes entering = positive_part(-outward_speed(p, u));
    const lanes term = p->weight * entering * (scalar_at(p, f) - p->ambient);
    EACH(n, 6) r[p->node[n]] -= p->value[n] * term;
}

INLINE void scalar_opening_transposed(const point *p, const lanes *r_bar, const pair *u,
                                      const lanes *f, pair *u_bar, lanes *f_bar) {
    const lanes entering = positive_part(-outward_speed(p, u));
    const lanes term_bar = -p->weight * scalar_at(p, r_bar);
    const lanes entering_bar = term_bar * (scalar_at(p, f) - p->ambient);
    EACH(n, 6) f_bar[p->node[n]] += p->value[n] * entering * term_bar;
    outward_speed_transposed(p, where_positive(entering, -entering_bar, zero), u_bar);
}

/* ---- The velocity, on one side of an outlet ---- */

/* The volumes that cross a side. `per_entering` is 0 unless more enters than leaves. */
typedef struct { lanes counterflow, per_entering; } crossing;

INLINE crossing crossing_of(const point *side, const pair *u) {
    lanes leaving = zero, entering = zero;
    for (const point *p = side; p < side + side->on_side; p++) {
        const lanes volume = p->weight * outward_speed(p, u);
        leaving += positive_part(volume);
        entering += positive_part(-volume);
    }
    const lanes one = zero + 1, surplus = entering - leaving;
    const lanes per_entering = one / where_positive(surplus, entering, one);
    return (crossing){where_positive(surplus, leaving * per_entering, one),
                      where_positive(surplus, per_entering, zero)};
}

/* The parts of the outlet's term at one point. `ratio` is |du/dn|^2 over `total`, and `sliding` is
 * half of the speed along the outlet, minus the base flow's. */
typedef struct { pair here, slope; real tangent[2]; lanes entering, total, ratio, roughness, sliding; }
local_flow;

INLINE local_flow flow_at(const point *p, const pair *u, real still) {
    local_flow f;
    vector_at(p, p->value, u, f.here);
    vector_at(p, p->across, u, f.slope);
    f.entering = positive_part(-p->normal[0] * f.here[0] - p->normal[1] * f.here[1]);
    f.total = dot(f.slope, f.slope) + dot(f.here, f.here) + still;
    f.ratio = dot(f.slope, f.slope) / f.total;
    f.roughness = f.ratio * f.ratio * (3 - 2 * f.ratio);
    f.tangent[0] = -p->normal[1], f.tangent[1] = p->normal[0];
    f.sliding = (f.tangent[0] * f.here[0] + f.tangent[1] * f.here[1] - p->ambient) / 2;
    return f;
}

INLINE void outlet_side(const point *side, pair *restrict r, const pair *u, real still) {
    const lanes counterflow = crossing_of(side, u).counterflow;
    for (const point *p = side; p < side + side->on_side; p++) {
        const local_flow f = flow_at(p, u, still);
        const lanes half_share = counterflow * f.roughness / 2;
        EACH(e, 2) {
            const lanes bracket =
                p->slope_damping * f.slope[e] + half_share * f.here[e] + f.tangent[e] * f.sliding;
            EACH(n, 6) r[p->node[n]][e] -= p->value[n] * (p->weight * f.entering * bracket);
        }
    }
}

INLINE void outlet_side_transposed(const point *side, const pair *r_bar, const pair *u,
                                   pair *u_bar, real still) {
    const crossing crossed = crossing_of(side, u);
    lanes counterflow_bar = zero;
    for (const point *p = side; p < side + side->on_side; p++) {
        const local_flow f = flow_at(p, u, still);
        pair term_bar;
        vector_at(p, p->value, r_bar, term_bar);
        EACH(e, 2) term_bar[e] *= -p->weight;

        const lanes half_share = crossed.counterflow * f.roughness / 2;
        const lanes along_here = dot(term_bar, f.here), along_slope = dot(term_bar, f.slope);
        const lanes along_tangent = f.tangent[0] * term_bar[0] + f.tangent[1] * term_bar[1];
        const lanes entering_bar =
            p->slope_damping * along_slope + half_share * along_here + along_tangent * f.sliding;
        outward_speed_transposed(p, where_positive(f.entering, -entering_bar, zero), u_bar);

        const lanes share_bar = f.entering * along_here / 2;
        counterflow_bar += share_bar * f.roughness;
        const lanes ratio_bar = share_bar * crossed.counterflow * 6 * f.ratio * (1 - f.ratio);
        const lanes by_squares = 2 * ratio_bar / f.total;
        EACH(e, 2) {
            const lanes bracket_bar = f.entering * term_bar[e];
            const lanes here_bar = half_share * bracket_bar - by_squares * f.ratio * f.here[e]
                                   + f.tangent[e] / 2 * f.entering * along_tangent;
            const lanes slope_bar =
                p->slope_damping * bracket_bar + by_squares * (1 - f.ratio) * f.slope[e];
            EACH(n, 6) u_bar[p->node[n]][e] += p->value[n] * here_bar + p->across[n] * slope_bar;
        }
    }
    const lanes leaving_bar = counterflow_bar * crossed.per_entering;
    for (const point *p = side; p < side + side->on_side; p++) {
        const lanes volume_bar =
            where_positive(outward_speed(p, u), leaving_bar, leaving_bar * crossed.counterflow);
        outward_speed_transposed(p, p->weight * volume_bar, u_bar);
    }
}

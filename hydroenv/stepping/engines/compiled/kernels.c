/* The compiled engine's kernels, built with -DREAL=float|double and -DLANES=1|2|4|8|16.
 *
 * Each acts on one work array, at slots given as offsets into it. A slot holds one value for
 * each environment, so every entry of a matrix is read once for all of them, and no lane ever
 * sees another. The meaning of the operations is in operations.py.
 */

typedef REAL real;
#if LANES == 1
typedef real lanes;
#else
typedef real lanes __attribute__((vector_size(LANES * sizeof(real))));
#endif
typedef union { lanes all; real lane[LANES]; } slot;
typedef lanes pair[2];

/* As in Mesh: the vertices, then the midpoint opposite each; the barycentric gradients. */
typedef struct { int node[6], vertex[3]; real gradient[3][2], area; } cell;
/* Start, end and midpoint; the outward normal, as long as the facet. */
typedef struct { int node[3]; real normal[2]; } facet;

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

static const lanes zero;

INLINE lanes larger(lanes a, lanes b) {
    slot x = {a}, y = {b};
    _Pragma("GCC unroll 1") /* Left as a loop, it becomes one vector instruction. */
    for (int l = 0; l < LANES; l++) x.lane[l] = x.lane[l] > y.lane[l] ? x.lane[l] : y.lane[l];
    return x.all;
}

/* Denormals arise as corrections die away, and are very slow. They are flushed to zero inside
 * the kernels only: the caller's mode comes back when FLUSH_DENORMALS goes out of scope. */
#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 };
INLINE unsigned long get_mode(void) { return __builtin_ia32_stmxcsr(); }
INLINE void set_mode(unsigned long mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 };
INLINE unsigned long get_mode(void) {
    unsigned long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void set_mode(unsigned long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_BITS = 0 };
INLINE unsigned long get_mode(void) { return 0; }
INLINE void set_mode(unsigned long mode) { (void)mode; }
#endif
static inline void restore_mode(unsigned long *mode) { set_mode(*mode); }
#define FLUSH_DENORMALS                                                              \
    unsigned long callers_mode __attribute__((cleanup(restore_mode))) = get_mode(); \
    set_mode(callers_mode | FLUSH_BITS)

/* ---- Between the environments' own arrays and the lanes ---- */

void load(slot *work, int count, const int *order, real *const *fields) {
    for (int i = 0; i < count; i++) {
        slot values;
        EACH(l, LANES) values.lane[l] = fields[l][order[i]];
        work[i] = values;
    }
}

/* A spare lane shares the array of a real one, which is written after it. */
void store(const slot *work, int count, const int *order, real *const *fields) {
    for (int i = 0; i < count; i++) {
        int entry = order[i];
        EACH(l, LANES) fields[LANES - 1 - l][entry] = work[i].lane[LANES - 1 - l];
    }
}

/* ---- Linear algebra ---- */

INLINE void blend_terms(lanes *work, int target, int count, const int terms, const real *weights,
                        const int *sources) {
    real weight[3];
    const lanes *source[3];
    EACH(t, terms) weight[t] = weights[t], source[t] = work + sources[t];
    for (int i = 0; i < count; i++) {
        lanes sum = zero;
        EACH(t, terms) sum += weight[t] * source[t][i];
        work[target + i] = sum;
    }
}

void blend(lanes *work, int target, int count, int terms, const real *weights, const int *sources) {
    FLUSH_DENORMALS;
    if (terms == 1) blend_terms(work, target, count, 1, weights, sources);
    if (terms == 2) blend_terms(work, target, count, 2, weights, sources);
    if (terms == 3) blend_terms(work, target, count, 3, weights, sources);
}

INLINE void multiply(const int parts, lanes *y, const lanes *x, int rows, const int *number,
                     const int *start, const int *column, const real *value) {
    for (int row = 0; row < rows; row++) {
        lanes even[2] = {zero, zero}, odd[2] = {zero, zero}; /* Two sums hide the latency. */
        long j = start[row], end = start[row + 1];
        for (; j + 1 < end; j += 2) {
            const lanes *a = x + (long)parts * column[j], *b = x + (long)parts * column[j + 1];
            EACH(c, parts) {
                even[c] += value[parts * j + c] * a[c];
                odd[c] += value[parts * (j + 1) + c] * b[c];
            }
        }
        if (j < end) EACH(c, parts) even[c] += value[parts * j + c] * x[parts * column[j] + c];
        EACH(c, parts) y[parts * number[row] + c] = even[c] + odd[c];
    }
}

void product(lanes *work, int target, int source, int rows, const int *number, const int *start,
             const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply(1, work + target, work + source, rows, number, start, column, value);
}

void product_of_pairs(lanes *work, int target, int source, int rows, const int *number,
                      const int *start, const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply(2, work + target, work + source, rows, number, start, column, value);
}

/* ---- Quadratic functions on a triangle ----
 *
 * Radon's rule is exact for degree 5. Its seven points are the centroid and two orbits of three,
 * whose point k has the barycentric coordinate 1 - 2b for vertex k, and b for the others. A value
 * there is a sum that the whole orbit shares plus two terms of its own, which halves the work.
 */

typedef struct {
    real weight;
    real all_corners, own_corner;                            /* Of a linear function. */
    real all_vertices, all_midpoints, own_vertex, own_midpoint; /* Of a quadratic one. */
} orbit;

#define ORBIT(weight, a, b)                                                                  \
    {weight, b, a - b, b * (2 * b - 1), 4 * a * b, a * (2 * a - 1) - b * (2 * b - 1), 4 * b * (b - a)}
#define ROOT_15 3.872983346207417
#define RADON(sign) \
    ORBIT((155 + sign * ROOT_15) / 1200, ((9 - 2 * sign * ROOT_15) / 21), ((6 + sign * ROOT_15) / 21))
static const orbit orbits[2] = {RADON(-1), RADON(1)};
static const orbit centroid = ORBIT(9.0 / 40, (1.0 / 3), (1.0 / 3));

INLINE void linear_at_points(const lanes f[3], lanes out[7]) {
    lanes sum = f[0] + f[1] + f[2];
    EACH(o, 2) {
        lanes shared = orbits[o].all_corners * sum;
        EACH(k, 3) out[3 * o + k] = shared + orbits[o].own_corner * f[k];
    }
    out[6] = centroid.all_corners * sum;
}

INLINE void quadratic_at_points(const lanes f[6], lanes out[7]) {
    lanes vertices = f[0] + f[1] + f[2], midpoints = f[3] + f[4] + f[5];
    EACH(o, 2) {
        const orbit *r = &orbits[o];
        lanes shared = r->all_vertices * vertices + r->all_midpoints * midpoints;
        EACH(k, 3) out[3 * o + k] = shared + r->own_vertex * f[k] + r->own_midpoint * f[3 + k];
    }
    out[6] = centroid.all_vertices * vertices + centroid.all_midpoints * midpoints;
}

/* The mean over the cell of f times each basis function: the transpose of the above, weighted. */
INLINE void test_at_points(const lanes f[7], lanes out[6]) {
    lanes vertices = centroid.weight * centroid.all_vertices * f[6];
    lanes midpoints = centroid.weight * centroid.all_midpoints * f[6];
    EACH(o, 2) {
        lanes sum = f[3 * o] + f[3 * o + 1] + f[3 * o + 2];
        vertices += orbits[o].weight * orbits[o].all_vertices * sum;
        midpoints += orbits[o].weight * orbits[o].all_midpoints * sum;
    }
    EACH(k, 3) {
        out[k] = vertices, out[3 + k] = midpoints;
        EACH(o, 2) {
            out[k] += orbits[o].weight * orbits[o].own_vertex * f[3 * o + k];
            out[3 + k] += orbits[o].weight * orbits[o].own_midpoint * f[3 * o + k];
        }
    }
}

/* The gradient, which is linear, by direction and vertex: from the slopes along its two edges. */
INLINE void gradient_at_vertices(const cell *c, const lanes f[6], lanes out[2][3]) {
    EACH(k, 3) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        lanes towards_i = 4 * f[3 + j] - f[i] - 3 * f[k], towards_j = 4 * f[3 + i] - f[j] - 3 * f[k];
        EACH(d, 2) out[d][k] = c->gradient[i][d] * towards_i + c->gradient[j][d] * towards_j;
    }
}

/* Adds 12 times the mean of a linear flux dotted with each basis function's gradient. */
INLINE void add_flux(const cell *c, lanes flux[2][3], lanes out[6]) {
    lanes sum[2];
    EACH(d, 2) sum[d] = flux[d][0] + flux[d][1] + flux[d][2];
    EACH(k, 3) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        lanes x = flux[0][k] + sum[0], y = flux[1][k] + sum[1];
        lanes towards_i = c->gradient[i][0] * x + c->gradient[i][1] * y;
        lanes towards_j = c->gradient[j][0] * x + c->gradient[j][1] * y;
        out[3 + j] += 4 * towards_i, out[i] -= towards_i;
        out[3 + i] += 4 * towards_j, out[j] -= towards_j;
        out[k] -= 3 * (towards_i + towards_j);
    }
}

/* ---- The momentum equation ---- */

/* r -= (du/dt + u . grad u, v) + nu (grad u, grad v) - (p, div v) */
INLINE void cell_imbalance(const cell *c, pair *restrict r, const pair *u, const pair *dudt,
                           const lanes *p, real nu) {
    lanes nodal[2][6], velocity[2][7];
    EACH(e, 2) {
        EACH(n, 6) nodal[e][n] = u[c->node[n]][e];
        quadratic_at_points(nodal[e], velocity[e]);
    }
    EACH(e, 2) {
        lanes change[6], inertia[7], gradient[2][3], slope[7], residual[6];
        EACH(n, 6) change[n] = dudt[c->node[n]][e];
        quadratic_at_points(change, inertia);
        gradient_at_vertices(c, nodal[e], gradient);
        EACH(d, 2) {
            linear_at_points(gradient[d], slope);
            EACH(q, 7) inertia[q] += velocity[d][q] * slope[q];
        }
        test_at_points(inertia, residual);

        lanes stress[2][3];
        EACH(d, 2) EACH(k, 3) stress[d][k] = nu / 12 * gradient[d][k];
        EACH(k, 3) stress[e][k] -= (real)(1.0 / 12) * p[c->vertex[k]];
        add_flux(c, stress, residual);
        EACH(n, 6) r[c->node[n]][e] -= c->area * residual[n];
    }
}

/* r += 1/2 (min(u . n, 0) u, v), by Gauss's three-point rule */
INLINE void backflow_imbalance(const facet *f, pair *restrict r, const pair *u) {
    static const real points[3] = {0.5 - ROOT_15 / 10, 0.5, 0.5 + ROOT_15 / 10};
    static const real weights[3] = {5.0 / 18, 8.0 / 18, 5.0 / 18};
    EACH(q, 3) {
        real s = points[q], basis[3] = {(1 - s) * (1 - 2 * s), s * (2 * s - 1), 4 * s * (1 - s)};
        pair here = {zero, zero};
        EACH(n, 3) EACH(e, 2) here[e] += basis[n] * u[f->node[n]][e];
        lanes inflow = larger(-f->normal[0] * here[0] - f->normal[1] * here[1], zero);
        EACH(n, 3) EACH(e, 2) r[f->node[n]][e] -= weights[q] / 2 * basis[n] * inflow * here[e];
    }
}

void imbalance(lanes *work, int target, int count, int velocity, int acceleration, int pressure,
               int num_cells, const cell *cells, int num_facets, const facet *outlet, double nu) {
    FLUSH_DENORMALS;
    pair *r = (pair *)(work + target);
    const pair *u = (pair *)(work + velocity), *dudt = (pair *)(work + acceleration);
    for (int i = 0; i < count; i++) work[target + i] = zero;
    for (int i = 0; i < num_cells; i++) cell_imbalance(&cells[i], r, u, dudt, work + pressure, nu);
    for (int i = 0; i < num_facets; i++) backflow_imbalance(&outlet[i], r, u);
}

/* ---- Measurements ---- */

/* 1/2 |u - steady|^2, integrated */
void energy(lanes *work, int target, int velocity, const real (*steady)[2], int num_cells,
            const cell *cells) {
    FLUSH_DENORMALS;
    const pair *u = (pair *)(work + velocity);
    lanes total = zero;
    for (const cell *c = cells; c < cells + num_cells; c++) {
        lanes mean = zero;
        EACH(e, 2) {
            lanes nodal[6], f[7];
            EACH(n, 6) nodal[n] = u[c->node[n]][e] - steady[c->node[n]][e];
            quadratic_at_points(nodal, f);
            EACH(q, 7) mean += (q < 6 ? orbits[q / 3] : centroid).weight * f[q] * f[q];
        }
        total += c->area / 2 * mean;
    }
    work[target] = total;
}

/* As Mesh.crossing_rate, of u - wind. */
void crossing_rates(lanes *work, int target, int velocity, const real (*wind)[2], int num_cells,
                    const cell *cells) {
    FLUSH_DENORMALS;
    const pair *u = (pair *)(work + velocity);
    lanes fastest = zero, poison = zero; /* A comparison loses a NaN, but a sum keeps it. */
    for (const cell *c = cells; c < cells + num_cells; c++) {
        lanes high = zero, low = zero, sum = zero;
        EACH(n, 6) {
            int i = c->node[n];
            lanes x = u[i][0] - wind[i][0], y = u[i][1] - wind[i][1];
            lanes a = c->gradient[0][0] * x + c->gradient[0][1] * y;
            lanes b = c->gradient[1][0] * x + c->gradient[1][1] * y;
            /* The three rates add up to zero, so the largest in size is |a + b|, |a| or |b|. */
            high = larger(high, larger(a + b, larger(a, b)));
            low = larger(low, larger(-(a + b), larger(-a, -b)));
            sum += a + b;
        }
        fastest = larger(fastest, larger(high, low));
        poison += 0 * sum;
    }
    work[target] = fastest + poison;
}

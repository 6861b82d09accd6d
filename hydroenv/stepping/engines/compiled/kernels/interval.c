/* The two entry points: an attempt at an action's interval, and its adjoint.
 *
 * An attempt loads a group of environments, takes their time steps with the inputs, the readings
 * and the guard's checks, and stores their fields. So Python has no part in a time step. The
 * function `attempt_stepwise` in ../../stepwise.py does the same for the other engines.
 *
 * A lane's number counts through all the blocks of the work array. An environment has `planes`
 * consecutive lanes, which is one in two dimensions. Spare lanes repeat the first environment.
 */

#include "run.h"
#include "transfer.h"

enum { LEVELS = 3 }; /* The ring of the history's levels is back at its start after so many steps. */

/* Returns the address of one lane's value in a slot. */
INLINE real *at(lanes *work, const plan *p, int64_t lane, int64_t slot) {
    return (real *)(work + lane / LANES * p->size + slot) + lane % LANES;
}

INLINE int64_t environment_of(const plan *p, int64_t lane, int64_t count) {
    return lane < count * p->planes ? lane / p->planes : 0;
}

INLINE int64_t segment_of(const plan *p, int64_t lane) {
    return lane % p->planes * p->segments / p->planes;
}

INLINE int64_t inputs_of_environment(const plan *p) {
    return p->segments * p->segment_inputs + p->shared_inputs;
}

/* Returns the place of one of a lane's inputs among a step's [environment][input]. An environment
 * has the inputs of one segment after another, and then those that all segments share. */
INLINE int64_t input_index(const plan *p, int64_t environment, int64_t segment, int64_t input) {
    const int64_t earlier_segments = input < p->segment_inputs ? segment : p->segments - 1;
    return environment * inputs_of_environment(p) + earlier_segments * p->segment_inputs + input;
}

/* Returns the place of a lane's first reading among a step's [environment][segment][reading]. */
INLINE int64_t reading_index(const plan *p, int64_t lane) {
    return (lane / p->planes * p->segments + segment_of(p, lane)) * p->readings;
}

INLINE const int *places_after(const plan *p, int64_t steps) {
    return p->places + steps % LEVELS * p->entries;
}

INLINE lanes *tape_of_step(const plan *p, lanes *tape, int64_t step) {
    return tape ? tape + step * p->blocks * p->tape_size : 0;
}

/* Like NumPy's maximum, this keeps a NaN. */
INLINE double greater(double a, double b) { return a > b || a != a ? a : b; }

static void put_time_steps(lanes *work, const plan *p, const member *group, int64_t count) {
    for (int64_t lane = 0; lane < p->blocks * LANES; lane++)
        *at(work, p, lane, p->per_dt) = 1 / group[environment_of(p, lane, count)].dt;
}

/* ---- Forwards ---- */

static void begin(lanes *work, const plan *p, const member *group, int64_t count) {
    real *arrays[LANES];
    EACH(l, LANES) arrays[l] = (real *)group[environment_of(p, l, count)].start;
    load(work, p, places_after(p, 0), arrays);
    put_time_steps(work, p, group, count);
    for (int64_t lane = 0; lane < p->blocks * LANES; lane++) *at(work, p, lane, p->one) = 1;
}

static void put_inputs(lanes *work, const plan *p, int64_t count, const double *inputs) {
    for (int64_t lane = 0; lane < p->blocks * LANES; lane++) {
        const int64_t environment = environment_of(p, lane, count), segment = segment_of(p, lane);
        for (int64_t i = 0; i < p->segment_inputs + p->shared_inputs; i++)
            *at(work, p, lane, p->first_input + i) = inputs[input_index(p, environment, segment, i)];
    }
}

/* Adds each segment's mean over its planes to `readings`. */
static void add_readings(lanes *work, const plan *p, int64_t count, double *readings) {
    const double share = (double)p->segments / p->planes;
    for (int64_t lane = 0; lane < count * p->planes; lane++) {
        double *segment_readings = readings + reading_index(p, lane);
        for (int64_t i = 0; i < p->readings; i++)
            segment_readings[i] += share * *at(work, p, lane, p->first_reading + i);
    }
}

/* Returns `Physics.rate` of one environment, from the slots of the rates. */
static double crossing_rate(lanes *work, const plan *p, int64_t environment) {
    double fastest = 0, first = 0, rate = 0;
    for (int64_t k = 0; k < p->rates; k++) {
        double peak = 0;
        for (int64_t plane = 0; plane < p->planes; plane++)
            peak = greater(peak, *at(work, p, environment * p->planes + plane, p->first_rate + k));
        rate = p->rate_laws[k].factor * (p->rate_laws[k].takes_root ? __builtin_sqrt(peak) : peak);
        fastest = greater(fastest, rate);
        if (k == 0) first = rate;
    }
    return SPANS ? greater(fastest, first + p->share_of_spanwise_rate * rate) : fastest;
}

/* Makes the checks that are due after a step, and stores the fields of the environments that end
 * there. Returns whether any does. */
static int check(lanes *work, const plan *p, member *group, int64_t count, double cfl_limit, int64_t step) {
    real *arrays[LANES] = {0};
    int is_measured = 0, any_ends = 0;
    for (int64_t e = 0; e < count; e++) {
        member *m = &group[e];
        const int is_last_step = step == m->steps;
        if (m->steps_taken || !(is_last_step || step % p->check_every == 0)) continue;
        if (!is_measured) run(work, &p->measure_rates[step % LEVELS], 0);
        is_measured = 1;
        m->peak_rate = greater(m->peak_rate, crossing_rate(work, p, e));
        if (is_last_step || !(m->peak_rate * m->dt <= cfl_limit)) {
            m->steps_taken = step;
            arrays[e] = (real *)m->end;
            any_ends = 1;
        }
    }
    if (any_ends) store(work, p, places_after(p, step), arrays);
    return any_ends;
}

/* Takes the steps after `step`, until an environment ends or the step `pause` is done. Returns the
 * last step taken. `inputs` and `readings` are [step][environment][...], and the readings must begin
 * as zeros. A plan that saves values needs a `tape` of [step][block][tape_size]. */
int64_t advance(lanes *work, const plan *p, member *group, int64_t count, double cfl_limit,
                const double *inputs, double *readings, lanes *tape, int64_t step, int64_t pause) {
    const int64_t inputs_of_step = count * inputs_of_environment(p);
    const int64_t readings_of_step = count * p->segments * p->readings;
    if (step == 0) {
        begin(work, p, group, count);
        run(work, p->read, tape);
        add_readings(work, p, count, readings);
    }
    while (step < pause) {
        const sequence *calls = &p->step[step % LEVELS];
        step++;
        put_inputs(work, p, count, inputs + step * inputs_of_step);
        run(work, calls, tape_of_step(p, tape, step));
        add_readings(work, p, count, readings + step * readings_of_step);
        if (check(work, p, group, count, cfl_limit, step)) break;
    }
    return step;
}

/* ---- Backwards. The work array holds sensitivities, and so do `start` and `end`. ---- */

/* Loads the environments whose last step is `step`. Their lanes are cleared first, since the tape
 * of the later steps may have held anything for them. */
static void join(lanes *work, const plan *p, const member *group, int64_t count, int64_t step) {
    real *arrays[LANES] = {0};
    by_lane is_under_way = {zero};
    int any_joins = 0;
    for (int64_t e = 0; e < count; e++) {
        is_under_way.lane[e] = group[e].steps > step;
        if (group[e].steps == step) arrays[e] = (real *)group[e].end, any_joins = 1;
    }
    if (!any_joins) return;
    for (int64_t i = 0; i < p->blocks * p->size; i++)
        work[i] = where_positive(is_under_way.all, work[i], zero);
    put_time_steps(work, p, group, count);
    load(work, p, places_after(p, step), arrays);
}

/* The transpose of `add_readings`. */
static void put_readings(lanes *work, const plan *p, int64_t count, const double *to_readings) {
    const double share = (double)p->segments / p->planes;
    for (int64_t lane = 0; lane < count * p->planes; lane++) {
        const double *to_segment_readings = to_readings + reading_index(p, lane);
        for (int64_t i = 0; i < p->readings; i++)
            *at(work, p, lane, p->first_reading + i) = share * to_segment_readings[i];
    }
}

/* The transpose of `put_inputs`, for the environments that took this step. */
static void take_inputs(lanes *work, const plan *p, const member *group, int64_t count, int64_t step,
                        double *to_inputs) {
    for (int64_t lane = 0; lane < count * p->planes; lane++) {
        const int64_t environment = lane / p->planes, segment = segment_of(p, lane);
        if (group[environment].steps < step) continue;
        for (int64_t i = 0; i < p->segment_inputs + p->shared_inputs; i++) {
            real *to_input = at(work, p, lane, p->first_input + i);
            to_inputs[input_index(p, environment, segment, i)] += *to_input;
            *to_input = 0;
        }
    }
}

/* Runs the adjoints of the steps from `step` down to the one after `pause`. No environment may have
 * its last step in between. At a `pause` of 0, it stores the sensitivities to the first fields.
 * `to_inputs` must begin as zeros. */
void retreat(lanes *work, const plan *p, const member *group, int64_t count, double *to_inputs,
             const double *to_readings, lanes *tape, int64_t step, int64_t pause) {
    const int64_t inputs_of_step = count * inputs_of_environment(p);
    const int64_t readings_of_step = count * p->segments * p->readings;
    join(work, p, group, count, step);
    for (; step > pause; step--) {
        put_readings(work, p, count, to_readings + step * readings_of_step);
        run(work, &p->step[(step - 1) % LEVELS], tape_of_step(p, tape, step));
        take_inputs(work, p, group, count, step, to_inputs + step * inputs_of_step);
    }
    if (pause > 0) return;
    put_readings(work, p, count, to_readings);
    run(work, p->read, tape);
    real *arrays[LANES] = {0};
    for (int64_t e = 0; e < count; e++) arrays[e] = (real *)group[e].start;
    store(work, p, places_after(p, 0), arrays);
}

/* Copies some slots to the tape, for the adjoint of the nonlinear operation that reads them. */
KERNEL(save, extent) { __builtin_memcpy((void *)saved, work + a->source, a->count * sizeof(lanes)); }

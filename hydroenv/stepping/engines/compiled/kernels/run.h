/* Making a sequence of calls. */

#pragma once
#include "lanes.h"

/* Makes the calls on a work array. `tape` holds the values that are saved for the adjoint, if any. */
void run(lanes *work, const sequence *calls, lanes *tape);

INLINE void make_call(const call *c, lanes *work, const lanes *tape) {
    ((kernel *)c->kernel)(work, (void *)c->arguments, tape ? (const pair *)(tape + c->saved) : 0);
}

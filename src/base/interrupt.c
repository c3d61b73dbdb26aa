// The calling thread's interrupt check.
#include "base/interrupt.h"

#include "base/error.h"

static _Thread_local anl_interrupt_check *thread_check;
static _Thread_local void *thread_argument;

void anl_set_interrupt_check(anl_interrupt_check *check, void *argument) {
    thread_check = check;
    thread_argument = argument;
}

bool interrupt_is_possible(void) {
    return thread_check != NULL;
}

anl_status interrupt_poll(void) {
    return thread_check && thread_check(thread_argument) ? FAIL(ANL_ERROR_INTERRUPTED, "interrupted") : ANL_OK;
}

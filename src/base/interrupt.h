// Long calls ask, between their steps, whether the application wants them to stop.
#pragma once

#include <anylane/types.h>

// Whether the calling thread has an interrupt check.
bool interrupt_is_possible(void);
// ANL_ERROR_INTERRUPTED if that check says so. Call it only where a failure leaves everything usable.
anl_status interrupt_poll(void);

/* The auto-tuning switch, which here works on every system and device. */
#ifndef ANYLANE_RML_RADEONML_MIOPEN_H
#define ANYLANE_RML_RADEONML_MIOPEN_H

#include <rml/RadeonML.h>

#ifdef __cplusplus
extern "C" {
#endif

/* While it is on, a model's first run at new shapes times the candidate kernels and keeps the winners on disk. */
RML_API_ENTRY rml_status rmlSetMIOpenAutoTuningOn(rml_context context, rml_bool on);

#ifdef __cplusplus
}
#endif
#endif

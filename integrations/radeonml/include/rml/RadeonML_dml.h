/* The FP16 switch, which here works on every system and GPU. */
#ifndef ANYLANE_RML_RADEONML_DML_H
#define ANYLANE_RML_RADEONML_DML_H

#include <rml/RadeonML.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Models made from now on use FP16 where that gains, or FP32 throughout. Until this call they use what they declare. */
RML_API_ENTRY rml_status rmlSetDMLFloat16Allowed(rml_context context, rml_bool flag);

#ifdef __cplusplus
}
#endif
#endif

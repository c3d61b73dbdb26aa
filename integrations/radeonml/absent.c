// AMD's library has these on every system, so a program that only mentions them must still load.
#include "objects.h"

#define ABSENT(name, system)                                                           \
    RML_API_ENTRY rml_status name(void);                                               \
    rml_status name(void) {                                                            \
        return FAIL(RML_ERROR_NOT_IMPLEMENTED, #name ": there is no " system " here"); \
    }

ABSENT(rmlCreateContextFromMTLQueue, "Metal")
ABSENT(rmlCreateTensorFromMTLBuffer, "Metal")
ABSENT(rmlGetMTLBufferFromTensor, "Metal")

#ifndef _WIN32
ABSENT(rmlCreateContextFromD3DQueue, "Direct3D 12")
ABSENT(rmlCreateTensorFromD3DResource, "Direct3D 12")
ABSENT(rmlGetD3DResourceFromTensor, "Direct3D 12")
ABSENT(rmlSetD3DCommandList, "Direct3D 12")
ABSENT(rmlSetNumD3DCommandLists, "Direct3D 12")
#endif

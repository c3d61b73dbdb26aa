// Apart from error.c, so that the command, which links src/base too, still reads the shared library's messages.
#include "base/error_message.h"

#include <anylane/types.h>

const char *anl_error_message(void) {
    return error_message;
}

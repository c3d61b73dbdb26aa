// Any bytes as one of the files that the command reads with code of its own.
#include "fuzz/targets.h"
#include "npy.h"
#include "picture/codecs.h"

#include <stdlib.h>
#include <string.h>

// With a zero byte after it, and no room beyond that.
static Bytes copy_of(const uint8_t *data, size_t size) {
    uint8_t *copy = calloc(size + 1, 1);
    if (!copy) abort();
    return (Bytes){memcpy(copy, data, size), size};
}

void fuzz_npy(const uint8_t *data, size_t size) {
    Bytes file = copy_of(data, size);
    Array array = {0};
    anl_tensor *tensor = NULL;
    if (npy_decode("fuzzed.npy", file, &array)) array_upload(&array, frugal_context(), &tensor);
    anl_tensor_destroy(tensor);
    free(array.data);
    free(file.data);
}

void fuzz_pfm(const uint8_t *data, size_t size) {
    if (size < 2 || data[0] != 'P' || (data[1] != 'F' && data[1] != 'f')) return;
    Bytes file = copy_of(data, size);
    Picture picture = {0};
    if (pfm_decode("fuzzed.pfm", file, &picture)) picture_convert(&picture, ANL_PIXELS_RGB, ANL_UINT8);
    picture_free(&picture);
    free(file.data);
}

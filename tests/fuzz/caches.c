// Any bytes as damage to genuine files of the cache, which must change no result. The cache is $ANYLANE_CACHE.
#include "backends/vulkan/disk_cache.h"
#include "base/arithmetic.h"
#include "base/memory.h"
#include "fuzz/targets.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : abort())

static const char PIPELINE[] = "what a driver compiled";
static const Digest KEY = {1, 2};

// Each output is the sum of 16 channels of a 3x3 window that covers the whole 2x2 picture of ones.
static const char MODEL[] =
    "node { name: 'x' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 1 tensor_shape {"
    " dim { size: 3 } dim { size: 3 } dim { size: 16 } dim { size: 16 } } } } } }"
    "node { name: 'p' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    "node { name: 'y' op: 'Conv2D' input: ['p', 'x'] attr { key: 'padding' value { s: 'SAME' } } }";
enum { ELEMENT_COUNT = 2 * 2 * 16 };

static void run_and_check(bool tune) {
    anl_context *context;
    anl_model *model;
    anl_session *session;
    anl_tensor *input;
    float ones[ELEMENT_COUNT], *sums;
    for (int i = 0; i < ELEMENT_COUNT; i++) ones[i] = 1;
    MUST(anl_context_create(&(anl_context_options){"cpu", 1}, &context) == ANL_OK);
    MUST(anl_model_load_buffer(context, MODEL, strlen(MODEL), NULL, &model) == ANL_OK);
    MUST(anl_session_create(model, &session) == ANL_OK);
    MUST(anl_tensor_wrap(ANL_FLOAT32, &(anl_shape){4, {1, 2, 2, 16}}, ones, &input) == ANL_OK);
    MUST(anl_session_bind_input(session, 0, input) == ANL_OK);
    MUST(!tune || anl_session_tune(session, NULL) == ANL_OK);
    MUST(anl_session_run(session) == ANL_OK);
    MUST(anl_tensor_map(anl_session_output(session, 0), ANL_READ, (void **)&sums) == ANL_OK);
    for (int i = 0; i < ELEMENT_COUNT; i++) MUST(sums[i] > ELEMENT_COUNT - 0.01 && sums[i] < ELEMENT_COUNT + 0.01);
    anl_tensor_destroy(input);
    anl_session_destroy(session);
    anl_model_destroy(model);
    anl_context_destroy(context);
}

typedef struct Genuine {
    glob_t path;
    MappedFile content;
} Genuine;

static Genuine find_genuine(const char *folder, const char *name) {
    Genuine genuine;
    char *pattern = memory_format("%s/%s", folder, name);
    MUST(pattern && glob(pattern, 0, NULL, &genuine.path) == 0);
    MUST(file_map(genuine.path.gl_pathv[0], &genuine.content) == ANL_OK);
    memory_free(pattern);
    return genuine;
}

// The file takes the size of the damage, and differs from the genuine one wherever that is not zero.
static void damage(const Genuine *genuine, const uint8_t *data, size_t size) {
    uint8_t *content = ALLOCATE(uint8_t, size);
    MUST(content);
    for (size_t i = 0; i < size; i++) content[i] = data[i] ^ genuine->content.bytes[i % genuine->content.size];
    MUST(file_replace(genuine->path.gl_pathv[0], content, size) == ANL_OK);
    memory_free(content);
}

void fuzz_caches(const uint8_t *data, size_t size) {
    static Genuine tuning, pipeline;
    const char *folder = getenv("ANYLANE_CACHE");
    if (!tuning.content.size) {
        run_and_check(true);
        disk_cache_write(folder, KEY, PIPELINE, sizeof PIPELINE);
        tuning = find_genuine(folder, "tuning-*");
        pipeline = find_genuine(folder, "vulkan/*");
    }
    damage(&tuning, data, size);
    run_and_check(false);
    damage(&pipeline, data, size);
    CacheEntry entry = disk_cache_read(folder, KEY);
    MUST(!entry.size || (entry.size == sizeof PIPELINE && memcmp(entry.bytes, PIPELINE, sizeof PIPELINE) == 0));
    disk_cache_close(&entry);
}

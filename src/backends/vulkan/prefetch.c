// Where a model's weights outgrow the cache, each small layer would wait on memory at every step of its sum. So earlier
// stages, which leave the memory bus idle, read them ahead. A dispatch has its price, so each reads for several layers.
#include "backends/vulkan/executable.h"

#include "backends/vulkan/kernels/encode.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

enum { GROUP_SIZE = 128, LINE_BYTES = 64, LINES_EACH = 4, GROUP_BYTES = GROUP_SIZE * LINE_BYTES * LINES_EACH };
// In bytes: models that stay in a large cache from run to run, weights too small or too large to gain, and what one
// short stage has time to read.
enum { CACHED_MODEL = 12 << 20, SMALLEST_WEIGHTS = 16 << 10, LARGEST_WEIGHTS = 3 << 20, ERRAND_BYTES = 2 << 20 };
enum { RANGE_CAPACITY = 9 }; // as in shaders/prefetch.comp

typedef struct Errand {
    const Step *step; // the last of the stage that it runs in, whose time it counts as
    int weights[RANGE_CAPACITY], count;
    int64_t bytes;
} Errand;

static anl_status send(Preparation *preparation, Errand *errand) {
    const GpuExecutable *executable = preparation->executable;
    Launch launch = {&executable->gpu->adapter.traits, executable->plan, errand->step, preparation};
    Dispatch dispatch = {&shader_prefetch, {GROUP_SIZE, LINE_BYTES / sizeof(uint32_t), LINES_EACH}};
    int64_t groups = 0;
    for (int i = 0; i < RANGE_CAPACITY; i++) {
        int weights = errand->weights[smaller(i, errand->count - 1)];
        int64_t bytes = i < errand->count ? executable->weights[weights]->base.bytes : 0;
        dispatch_add_location(&dispatch, (Location){LOCATION_WEIGHTS, weights});
        dispatch_add_word(&dispatch, bytes / (int64_t)sizeof(uint32_t));
        groups += divide_up(bytes, GROUP_BYTES);
    }
    dispatch_add_location(&dispatch, (Location){LOCATION_FAULTS});
    dispatch_add_word(&dispatch, 0);
    dispatch_set_groups(&dispatch, &launch, groups);
    *errand = (Errand){0};
    return launch_errand(&launch, &dispatch);
}

static anl_status add_weights(Preparation *preparation, Errand *errand, const Step *reader, int weights) {
    const GpuExecutable *executable = preparation->executable;
    int64_t bytes = executable->weights[weights]->base.bytes;
    if (bytes < SMALLEST_WEIGHTS || bytes > LARGEST_WEIGHTS || reader->stage == executable->plan->steps->stage)
        return ANL_OK;
    if (errand->count == RANGE_CAPACITY || (errand->count > 0 && errand->bytes + bytes > ERRAND_BYTES))
        TRY(send(preparation, errand));
    if (errand->count == 0)
        for (errand->step = reader; errand->step->stage == reader->stage;) errand->step--;
    errand->weights[errand->count++] = weights;
    errand->bytes += bytes;
    return ANL_OK;
}

anl_status add_prefetches(Preparation *preparation) {
    GpuExecutable *executable = preparation->executable;
    int64_t total = 0;
    for (int i = 0; i < executable->weights_count; i++) total += executable->weights[i]->base.bytes;
    if (total <= CACHED_MODEL) return ANL_OK;
    Errand errand = {0};
    for (int i = 0, count = executable->command_count; i < count; i++) {
        Command command = executable->commands[i]; // a copy, since the list grows
        if (command.first_group[0] || command.first_group[1] || command.first_group[2]) continue;
        for (const Location *at = command.locations; at < command.locations + command.location_count; at++)
            if (at->kind == LOCATION_WEIGHTS)
                TRY(add_weights(preparation, &errand, &executable->plan->steps[command.step], at->index));
    }
    return errand.count > 0 ? send(preparation, &errand) : ANL_OK;
}

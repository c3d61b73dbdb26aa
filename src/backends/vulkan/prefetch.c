// Where a model's weights outgrow the cache, each small layer would wait on memory at every step of its sum. So the
// stage before it, which leaves the memory bus idle, reads them ahead.
#include "backends/vulkan/executable.h"

#include "backends/vulkan/kernels/encode.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

enum { GROUP_SIZE = 128, LINE_BYTES = 64, LINES_EACH = 4 };
// In bytes: models that stay in a large cache from run to run, and weights too small or too large to gain.
enum { CACHED_MODEL = 12 << 20, SMALLEST_WEIGHTS = 64 << 10, LARGEST_WEIGHTS = 10 << 20 };

static anl_status prefetch(Launch *launch, int weights, int64_t bytes) {
    Dispatch dispatch = {&shader_prefetch, {GROUP_SIZE, LINE_BYTES / sizeof(uint32_t), LINES_EACH}};
    dispatch_add_location(&dispatch, (Location){LOCATION_WEIGHTS, weights});
    dispatch_add_location(&dispatch, (Location){LOCATION_FAULTS});
    dispatch_add_word(&dispatch, bytes / (int64_t)sizeof(uint32_t) - 1);
    dispatch_add_word(&dispatch, 0);
    dispatch_set_groups(&dispatch, launch, divide_up(bytes, (int64_t)LINE_BYTES * LINES_EACH * GROUP_SIZE));
    return launch_errand(launch, &dispatch);
}

// Its time counts as that of the last step of the stage before.
static anl_status prefetch_for(Preparation *preparation, Command command) {
    GpuExecutable *executable = preparation->executable;
    const Plan *plan = executable->plan;
    const Step *earlier = &plan->steps[command.step];
    while (earlier > plan->steps && earlier->stage == command.stage) earlier--;
    if (earlier->stage == command.stage || command.first_group[0] || command.first_group[1] || command.first_group[2])
        return ANL_OK;
    Launch launch = {&executable->gpu->adapter.traits, plan, earlier, preparation};
    for (const Location *at = command.locations; at < command.locations + command.location_count; at++) {
        int64_t bytes = at->kind == LOCATION_WEIGHTS ? executable->weights[at->index]->base.bytes : 0;
        if (bytes >= SMALLEST_WEIGHTS && bytes <= LARGEST_WEIGHTS) TRY(prefetch(&launch, at->index, bytes));
    }
    return ANL_OK;
}

anl_status add_prefetches(Preparation *preparation) {
    GpuExecutable *executable = preparation->executable;
    int64_t total = 0;
    for (int i = 0; i < executable->weights_count; i++) total += executable->weights[i]->base.bytes;
    if (total <= CACHED_MODEL) return ANL_OK;
    for (int i = 0, count = executable->command_count; i < count; i++)
        TRY(prefetch_for(preparation, executable->commands[i]));
    return ANL_OK;
}

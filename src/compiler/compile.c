// The order of the passes.
#include "compiler/compiler.h"

static void run_passes(Compiler *compiler) {
    // clang-format off
    static void (*const passes[])(Compiler *) = {
        pass_connect_ports,
        pass_prune,
        pass_simplify_convolutions,
        pass_widen_pools,
        pass_find_normalizations,
        pass_hoist_scales,
        pass_prune,
        pass_fuse,
        pass_absorb_shortcuts,
        pass_find_attention,
        pass_elide_copies,
        pass_choose_layouts,
        pass_choose_precision,
        pass_work_in_ports,
        pass_offer_chains,
        pass_schedule,
        pass_address,
        pass_export,
        pass_plan_memory,
    };
    // clang-format on
    compiler->node = NULL;
    for (size_t i = 0; i < COUNT_OF(passes); i++) passes[i](compiler);
}

static anl_status compile(Compiler *compiler) {
    switch (setjmp(compiler->escape)) {
    case JUMP_FAILED: return compiler->status;
    case JUMP_NONE: pass_lower(compiler); break;
    default: break;
    }
    run_passes(compiler);
    return ANL_OK;
}

anl_status segment_compile(const Target *target, const SegmentRequest *request, Segment *segment) {
    *segment = (Segment){0};
    Compiler compiler = {
        .target = target,
        .request = request,
        .segment = segment,
        .region = &segment->constants,
        .budget = budget_start(),
    };
    anl_status status = compile(&compiler);
    if (status != ANL_OK) segment_free(segment);
    return status;
}

void segment_drop_constants(Segment *segment) {
    for (int i = 0; i < segment->plan.buffer_count; i++) segment->plan.buffers[i].data = NULL;
    region_free(&segment->constants);
}

void segment_free(Segment *segment) {
    region_free(&segment->constants);
    region_free(&segment->region);
    *segment = (Segment){0};
}

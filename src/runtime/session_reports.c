// What a session can tell about itself: shapes, figures, timings, and the best kernels.
#include "base/error.h"
#include "runtime/session.h"
#include "runtime/tuner.h"

anl_status anl_session_output_info(anl_session *session, size_t index, anl_tensor_info *info) {
    REQUIRE_ARGUMENTS(session && info);
    const anl_tensor_info *declared = anl_model_output(session->model, index);
    if (!declared) return FAIL(ANL_ERROR_ARGUMENT, "there is no output %zu", index);
    Prepared *first;
    TRY(session_prepare(session, &first));
    const Network *network = session->model->network;
    const Segment *segment = &first->segment;
    *info = (anl_tensor_info){declared->name, declared->dtype, {ANL_UNKNOWN}};
    if (segment->next_node < network->node_count) return ANL_OK;
    const Fact *fact = &segment->ports[segment->port_count - network->output_count + (int)index].fact;
    *info = (anl_tensor_info){declared->name, fact->dtype, fact->shape};
    return ANL_OK;
}

// The segments of the latest run, and of the bodies' latest calls.
static void add_figures(const Runner *runner, anl_session_info *info) {
    for (; runner; runner = runner->sibling) {
        for (int i = 0; i < runner->network->node_count; i++) add_figures(runner->bodies[i], info);
        for (const Prepared *entry = runner->cache.used; entry; entry = entry->next) {
            const Plan *plan = &entry->segment.plan;
            info->working_bytes += (uint64_t)entry->working_bytes;
            info->step_count += (size_t)plan->step_count;
            for (int i = 0; i < plan->step_count; i++) {
                info->operations += step_operations(&plan->steps[i]);
                info->half_precision |= plan->steps[i].half_arithmetic;
            }
        }
    }
}

anl_status anl_session_describe(anl_session *session, anl_session_info *info) {
    REQUIRE_ARGUMENTS(info);
    TRY(anl_session_prepare(session));
    WeightStore *weights = &session->model->weights;
    lock_acquire(&weights->lock);
    *info = (anl_session_info){.weight_bytes = (uint64_t)weights->bytes, .overflowed = session->overflowed};
    lock_release(&weights->lock);
    add_figures(session->runner, info);
    return ANL_OK;
}

anl_status anl_session_profile(anl_session *session, const anl_step_profile **steps, size_t *count) {
    REQUIRE_ARGUMENTS(steps && count);
    TRY(session_rehearse(session)); // warms the caches, and meets any fault, which a timed run does not report
    profile_clear(&session->profile);
    session->engine.profile = &session->profile;
    anl_status status = session_rehearse(session);
    session->engine.profile = NULL;
    TRY(status);
    session_commit_state(session);
    *steps = session->profile.steps;
    *count = session->profile.count;
    return ANL_OK;
}

anl_status anl_session_tune(anl_session *session, size_t *improved) {
    size_t ignored;
    if (!improved) improved = &ignored;
    *improved = 0;
    Prepared *first;
    TRY(anl_session_submit(session)); // leaves real inputs in the first segment's bindings, and keeps them borrowed
    anl_status status = session_await(session);
    if (status == ANL_OK) status = runner_prepare(session->runner, session->arguments, &first);
    SegmentRequest request = {.network = session->runner->network, .facts = session->runner->facts};
    if (status == ANL_OK) status = tune_segment(&session->engine, &request, first->bindings, improved);
    plan_cache_clear(&session->runner->cache);
    return session_conclude(session, status);
}

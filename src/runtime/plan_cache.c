// The plan cache: segments that were compiled and prepared for recent shapes.
#include "runtime/plan_cache.h"

#include "base/error.h"

// Beyond the entries in use, so many are always kept, and up to the most while they stay within the bytes.
enum { FEWEST_IDLE_ENTRIES = 1, MOST_IDLE_ENTRIES = 15 };
#define IDLE_BYTE_LIMIT ((int64_t)512 << 20)

anl_status engine_prepare(Engine *engine, const Plan *plan, Executable **executable) {
    lock_acquire(&engine->weights->lock);
    anl_status status = engine->device->backend->prepare(engine->device, plan, engine->weights, executable);
    lock_release(&engine->weights->lock);
    pages_shed(engine->weights->originals);
    if (status != ANL_OK) *executable = NULL;
    return status;
}

void engine_release(Engine *engine, Executable *executable) {
    if (!executable) return;
    lock_acquire(&engine->weights->lock);
    engine->device->backend->release(executable);
    lock_release(&engine->weights->lock);
}

static void prepared_destroy(Engine *engine, Prepared *prepared) {
    engine_release(engine, prepared->executable);
    for (int i = 0; prepared->bindings && i < prepared->segment.port_count; i++) {
        const Port *port = &prepared->segment.ports[i];
        Memory *memory =
            port->kind == PORT_EXIT && port->binding != NO_BINDING ? prepared->bindings[port->binding].memory : NULL;
        if (memory) engine->device->backend->memory_destroy(memory);
    }
    segment_free(&prepared->segment);
    memory_free(prepared);
}

static anl_status allocate_bindings(Engine *engine, Prepared *prepared) {
    Segment *segment = &prepared->segment;
    prepared->bindings = region_allocate(&segment->region, (size_t)segment->plan.binding_count, sizeof(Binding));
    if (!prepared->bindings) return FAIL_OUT_OF_MEMORY();
    for (const Port *port = segment->ports; port < segment->ports + segment->port_count; port++) {
        if (port->binding == NO_BINDING) continue;
        Binding *binding = &prepared->bindings[port->binding];
        if (port->kind == PORT_EXIT) {
            Memory *memory;
            TRY(engine->device->backend->memory_create(engine->device, fact_bytes(&port->fact), &memory));
            binding->memory = memory;
            prepared->working_bytes += fact_bytes(&port->fact);
        } else if (port->kind == PORT_QUESTION) {
            binding->host = region_allocate(&segment->region, (size_t)fact_bytes(&port->fact), 1);
            if (!binding->host) return FAIL_OUT_OF_MEMORY();
        }
    }
    return ANL_OK;
}

static anl_status prepared_initialize(Engine *engine, const SegmentRequest *request, Prepared *prepared) {
    Plan *plan = &prepared->segment.plan;
    TRY(segment_compile(&engine->target, request, &prepared->segment));
    tuning_table_apply(engine->tuning, engine->device, plan);
    TRY(engine_prepare(engine, plan, &prepared->executable));
    segment_drop_constants(&prepared->segment);
    for (int i = 0; i < plan->arena_count; i++) prepared->working_bytes += plan->arena_bytes[i];
    return allocate_bindings(engine, prepared);
}

// Returns whether any entry went.
static bool evict(PlanCache *cache, int fewest, int most) {
    bool evicted = false;
    int idle = 0;
    int64_t bytes = 0;
    for (Prepared **link = &cache->idle; *link;) {
        Prepared *entry = *link;
        bool in_use = entry->holders > 0;
        idle += !in_use;
        bytes += in_use ? 0 : entry->working_bytes;
        if (in_use || idle <= fewest || (idle <= most && bytes <= IDLE_BYTE_LIMIT)) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        prepared_destroy(cache->engine, entry);
        evicted = true;
    }
    return evicted;
}

static anl_status prepared_create(PlanCache *cache, const SegmentRequest *request, Prepared **prepared) {
    *prepared = ALLOCATE(Prepared, 1);
    if (!*prepared) return FAIL_OUT_OF_MEMORY();
    anl_status status = prepared_initialize(cache->engine, request, *prepared);
    if (status == ANL_OK) return ANL_OK;
    prepared_destroy(cache->engine, *prepared);
    // Shapes from the past must not be why this one does not fit.
    return status == ANL_ERROR_OUT_OF_MEMORY && evict(cache, 0, 0) ? prepared_create(cache, request, prepared) : status;
}

void plan_cache_begin_run(PlanCache *cache) {
    if (!cache->used) return;
    cache->last_used->next = cache->idle;
    cache->idle = cache->used;
    cache->used = cache->last_used = NULL;
}

anl_status plan_cache_get(PlanCache *cache, Digest key, const SegmentRequest *request, Prepared **prepared) {
    Prepared **link = &cache->idle;
    while (*link && !digest_equal((*link)->key, key)) link = &(*link)->next;
    Prepared *entry = *link;
    if (entry) {
        *link = entry->next;
    } else {
        TRY(prepared_create(cache, request, &entry));
        evict(cache, FEWEST_IDLE_ENTRIES, MOST_IDLE_ENTRIES); // only now, so that the weights stay packed
    }
    entry->key = key;
    entry->next = NULL;
    *(cache->used ? &cache->last_used->next : &cache->used) = entry;
    *prepared = cache->last_used = entry;
    return ANL_OK;
}

void plan_cache_clear(PlanCache *cache) {
    plan_cache_begin_run(cache);
    evict(cache, 0, 0);
}

// Memory planning: working buffers whose stages do not meet share the bytes of an arena.
//
// Each buffer takes the lowest address that is free for its whole life, in the best of a few orders. Arenas are the
// slices of one long address range, each as large as the device allows, and no buffer straddles two.
#include "compiler/compiler.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

// Buffers are listed by the periods that they live in, so that a long plan need not compare every pair.
enum { PERIOD_COUNT = 256 };
// Where a period has this many more buffers than stages, the next goes on top rather than search for a gap.
enum { CROWD_SIZE = 512 };

typedef struct Tenant {
    Buffer *buffer;
    int first_stage, last_stage;
    int64_t bytes, address;
} Tenant;

typedef struct Period {
    Tenant **tenants;
    int count;
    Tenant *highest;
} Period;

// Ties go by position in the plan, so that every run gives the same addresses.
static int larger_first(const Tenant *first, const Tenant *second, int64_t first_rank, int64_t second_rank) {
    if (first_rank != second_rank) return first_rank > second_rank ? -1 : 1;
    return first->buffer < second->buffer ? -1 : 1;
}

static int by_size(const void *a, const void *b) {
    return larger_first(a, b, ((const Tenant *)a)->bytes, ((const Tenant *)b)->bytes);
}

static int by_end(const void *a, const void *b) {
    return larger_first(a, b, ((const Tenant *)a)->last_stage, ((const Tenant *)b)->last_stage);
}

static int by_start(const void *a, const void *b) {
    return larger_first(a, b, -((const Tenant *)a)->first_stage, -((const Tenant *)b)->first_stage);
}

static int by_life(const void *a, const void *b) {
    const Tenant *first = a, *second = b;
    return larger_first(a, b, first->last_stage - first->first_stage, second->last_stage - second->first_stage);
}

static int by_address(const void *a, const void *b) {
    int64_t first = (*(Tenant *const *)a)->address, second = (*(Tenant *const *)b)->address;
    return (first > second) - (first < second);
}

// One for each working buffer.
static Tenant *list_tenants(Compiler *compiler, Plan *plan, int *tenant_count) {
    Tenant *tenants = SCRATCH(compiler, Tenant, plan->buffer_count);
    for (int i = 0; i < plan->buffer_count; i++) {
        Buffer *buffer = &plan->buffers[i];
        int64_t bytes = buffer->kind == BUFFER_WORKING ? round_up(buffer_bytes(buffer), ARENA_ALIGNMENT) : 0;
        tenants[i] = (Tenant){.buffer = buffer, .first_stage = INT_MAX, .bytes = bytes};
    }
    for (int i = 0; i < plan->step_count; i++) {
        View *views[STEP_VIEW_CAPACITY];
        int count = step_views(&plan->steps[i], views), stage = plan->steps[i].stage;
        for (int j = 0; j < count; j++) {
            Tenant *tenant = &tenants[views[j]->buffer];
            tenant->first_stage = (int)smaller(tenant->first_stage, stage);
            tenant->last_stage = stage;
        }
    }
    *tenant_count = 0;
    for (int i = 0; i < plan->buffer_count; i++)
        if (tenants[i].bytes > 0) tenants[(*tenant_count)++] = tenants[i];
    return tenants;
}

static int64_t end_of(const Tenant *tenant) {
    return tenant->address + tenant->bytes;
}

// Those already placed that live at the same time, by address. In a crowd, the highest of each period stands for all.
static int list_neighbours(const Tenant *tenant, const Period *periods, int period_length, Tenant **neighbours,
                           bool *crowded) {
    int count = 0, first = tenant->first_stage / period_length, last = tenant->last_stage / period_length;
    for (int period = first; period <= last; period++) *crowded |= periods[period].count > period_length + CROWD_SIZE;
    for (int period = first; period <= last; period++) {
        if (*crowded && periods[period].highest) neighbours[count++] = periods[period].highest;
        for (int i = 0; !*crowded && i < periods[period].count; i++) {
            Tenant *other = periods[period].tenants[i];
            bool seen_before = period > first && other->first_stage / period_length < period;
            if (!seen_before && other->first_stage <= tenant->last_stage && tenant->first_stage <= other->last_stage)
                neighbours[count++] = other;
        }
    }
    qsort((void *)neighbours, (size_t)count, sizeof(Tenant *), by_address);
    return count;
}

static int64_t lowest_free_address(int64_t bytes, Tenant *const *neighbours, int count, bool use_gaps,
                                   int64_t arena_limit) {
    int64_t address = 0;
    for (int i = 0; i < count && (!use_gaps || address + bytes > neighbours[i]->address); i++) {
        address = larger(address, end_of(neighbours[i]));
        if (address % arena_limit + bytes > arena_limit) address = round_up(address, arena_limit);
    }
    return address;
}

static void move_in(Compiler *compiler, const Tenant *tenant, int64_t arena_limit) {
    Plan *plan = &compiler->segment->plan;
    Buffer *buffer = tenant->buffer;
    buffer->arena = (int)(tenant->address / arena_limit);
    buffer->arena_offset = tenant->address % arena_limit;
    if (buffer->arena == plan->arena_count)
        plan->arena_bytes = allocated(compiler, region_grow(&compiler->segment->region, plan->arena_bytes,
                                                            (size_t)plan->arena_count++, sizeof(int64_t)));
    plan->arena_bytes[buffer->arena] = larger(plan->arena_bytes[buffer->arena], buffer->arena_offset + tenant->bytes);
}

// Gives the end of the highest.
static int64_t place_tenants(Compiler *compiler, Tenant *tenants, int tenant_count, int64_t arena_limit) {
    int period_length = compiler->segment->plan.step_count / PERIOD_COUNT + 1;
    Period periods[PERIOD_COUNT] = {0};
    Tenant **neighbours = SCRATCH(compiler, Tenant *, tenant_count + PERIOD_COUNT);
    int64_t end = 0;
    for (Tenant *tenant = tenants; tenant < tenants + tenant_count; tenant++) {
        bool crowded = false;
        int count = list_neighbours(tenant, periods, period_length, neighbours, &crowded);
        tenant->address = lowest_free_address(tenant->bytes, neighbours, count, !crowded, arena_limit);
        end = larger(end, end_of(tenant));
        for (int i = tenant->first_stage / period_length; i <= tenant->last_stage / period_length; i++) {
            Period *period = &periods[i];
            period->tenants = allocated(compiler, region_grow(compiler->region, (void *)period->tenants,
                                                              (size_t)period->count, sizeof(Tenant *)));
            period->tenants[period->count++] = tenant;
            if (!period->highest || end_of(tenant) > end_of(period->highest)) period->highest = tenant;
        }
    }
    return end;
}

void pass_plan_memory(Compiler *compiler) {
    static int (*const orders[])(const void *, const void *) = {by_size, by_end, by_start, by_life};
    // No buffer is larger than this, and it leaves addresses room to add up.
    int64_t arena_limit =
        round_up(smaller(compiler->target->device->abilities.buffer_limit, ELEMENT_LIMIT * 8), ARENA_ALIGNMENT);
    int count;
    Tenant *tenants = list_tenants(compiler, &compiler->segment->plan, &count),
           *best = SCRATCH(compiler, Tenant, count);
    int64_t lowest = INT64_MAX;
    for (size_t i = 0; i < (count > CROWD_SIZE ? 1 : COUNT_OF(orders)) && count > 0; i++) {
        qsort(tenants, (size_t)count, sizeof(Tenant), orders[i]);
        int64_t end = place_tenants(compiler, tenants, count, arena_limit);
        if (end < lowest) memcpy(best, tenants, count * sizeof(Tenant));
        lowest = smaller(lowest, end);
    }
    for (int i = 0; i < count; i++) move_in(compiler, &best[i], arena_limit);
}

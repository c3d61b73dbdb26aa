// The kernels that tuning found fastest on one device. The file is its entries as they lie in memory: a damaged one
// matches no step, or names no kernel, so it needs no checksum.
#include "runtime/tuning_table.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

#include <anylane/anylane.h>
#include <inttypes.h>
#include <string.h>

static Digest digest_of_text(Digest digest, const char *text) {
    return digest_extend(digest, text, strlen(text));
}

static anl_status make_room(TuningTable *table, size_t extra) {
    TunedStep *entries = ALLOCATE(TunedStep, table->count + extra);
    if (!entries) return FAIL_OUT_OF_MEMORY();
    if (table->count) memcpy(entries, table->entries, table->count * sizeof *entries);
    memory_free(table->entries);
    table->entries = entries;
    return ANL_OK;
}

anl_status tuning_table_load(TuningTable *table, const char *cache_directory, const anl_device_info *device) {
    if (!cache_directory) return ANL_OK;
    Digest owner = digest_of_text(digest_of_text((Digest){0}, ANL_VERSION), device->name);
    owner = digest_of_text(digest_of_text(owner, device->driver), device->arithmetic);
    table->path = memory_format("%s/tuning-%016" PRIx64, cache_directory, owner.low);
    if (!table->path) return FAIL_OUT_OF_MEMORY();
    MappedFile file;
    if (file_map(table->path, &file) != ANL_OK) return ANL_OK;
    size_t count = file.size / sizeof(TunedStep);
    anl_status status = make_room(table, count);
    if (status == ANL_OK) memcpy(table->entries, file.bytes, (table->count = count) * sizeof(TunedStep));
    file_unmap(&file);
    return status;
}

void tuning_table_free(TuningTable *table) {
    memory_free(table->entries);
    memory_free(table->path);
}

// The count if there is none.
static size_t find_entry(const TuningTable *table, Digest signature) {
    size_t index = 0;
    while (index < table->count && !digest_equal(table->entries[index].step, signature)) index++;
    return index;
}

void tuning_table_apply(TuningTable *table, Device *device, Plan *plan) {
    lock_acquire(&table->lock);
    for (int i = 0; table->count && i < plan->step_count; i++) {
        Step *step = &plan->steps[i];
        size_t index = find_entry(table, step_signature(plan, step));
        if (index == table->count) continue;
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        for (int kernel = device->backend->list_kernels(device, plan, step, names); kernel > 0; kernel--)
            if (digest_equal(digest_of_text((Digest){0}, names[kernel - 1].text), table->entries[index].kernel))
                step->kernel = kernel;
    }
    lock_release(&table->lock);
}

static anl_status record_steps(TuningTable *table, Device *device, const Plan *plan) {
    TRY(make_room(table, (size_t)plan->step_count));
    for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        if (device->backend->list_kernels(device, plan, step, names) < 2) continue;
        TunedStep entry = {step_signature(plan, step),
                           digest_of_text((Digest){0}, step->kernel ? names[step->kernel - 1].text : "")};
        size_t index = find_entry(table, entry.step);
        table->entries[index] = entry;
        table->count += index == table->count;
    }
    anl_status status =
        table->path ? file_replace(table->path, table->entries, table->count * sizeof(TunedStep)) : ANL_OK;
    return status == ANL_OK ? ANL_OK : FAIL_WITHIN(status, "%s", table->path);
}

anl_status tuning_table_record(TuningTable *table, Device *device, const Plan *plan) {
    lock_acquire(&table->lock);
    anl_status status = record_steps(table, device, plan);
    lock_release(&table->lock);
    return status;
}

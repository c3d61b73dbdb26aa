// Chains: steps that each feed only the next are offered to the backend, which may run them as one kernel.
#include "compiler/compiler.h"

enum { CHAIN_CAPACITY = 8 };

// The step that alone reads all of this one's output, as its first input.
static Operation *next_link(const Compiler *compiler, const Operation *operation) {
    const View *output = &operation->step.output;
    Operation *reader = storage_only_reader(storage_of(compiler, output));
    bool linked = reader && reader->step.input_count && view_equal(&reader->step.inputs[0], output) &&
                  private_writer(compiler, reader, output) == operation;
    return linked ? reader : NULL;
}

// Returns how many the backend takes.
static int offer_chain(Compiler *compiler, const Plan *plan, Operation *head, Operation *chain[CHAIN_CAPACITY]) {
    Step steps[CHAIN_CAPACITY];
    int count = 0;
    for (Operation *link = head; link && count < CHAIN_CAPACITY; link = next_link(compiler, link)) {
        chain[count] = link;
        steps[count] = link->step;
        step_address(compiler, &steps[count++]);
    }
    Device *device = compiler->target->device;
    return count > 1 ? device->backend->chain_length(device, plan, steps, count) : 1;
}

static bool continues_chain(const Compiler *compiler, const Step *step) {
    return step->input_count && storage_of(compiler, &step->inputs[0])->buffer.kind == BUFFER_CHAINED;
}

// A chain goes where its last step was, which is after all that its steps read.
static void append_with_chain(Compiler *compiler, Operation *operation) {
    if (continues_chain(compiler, &operation->step))
        append_with_chain(compiler, storage_only_writer(storage_of(compiler, &operation->step.inputs[0])));
    list_append(compiler, &compiler->operations, operation);
}

void pass_offer_chains(Compiler *compiler) {
    if (!compiler->target->device->backend->chain_length) return;
    Plan plan = {.buffers = SCRATCH(compiler, Buffer, compiler->storage_count),
                 .buffer_count = compiler->storage_count};
    for (int i = 0; i < plan.buffer_count; i++) plan.buffers[i] = compiler->storages[i]->buffer;
    OperationList old = compiler->operations;
    compiler->operations = (OperationList){0};
    for (int i = 0; i < old.count; i++) {
        Operation *chain[CHAIN_CAPACITY];
        int length =
            continues_chain(compiler, &old.items[i]->step) ? 1 : offer_chain(compiler, &plan, old.items[i], chain);
        for (int j = 0; j < length - 1; j++) {
            chain[j]->step.chained = true;
            storage_of(compiler, &chain[j]->step.output)->buffer.kind = BUFFER_CHAINED;
        }
        if (!old.items[i]->step.chained) append_with_chain(compiler, old.items[i]);
    }
}

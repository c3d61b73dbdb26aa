// One compilation's state, and the passes over it.
//
// Every element of a buffer is written once, before it is read, and the list of operations is always an order in which
// they could run. Until pass_address, views see each buffer as dense in its own shape, whatever layout it is given.
#pragma once

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "compiler/compile.h"
#include "compiler/emit.h"
#include "compiler/view_algebra.h"

#include <setjmp.h>

typedef struct Operation {
    Step step;
    bool removed;
    bool converts_layout; // a copy that the layout pass added
} Operation;

typedef struct OperationList {
    Operation **items;
    int count, capacity;
} OperationList;

// A buffer, with what the passes know of it.
typedef struct Storage {
    Buffer buffer;
    anl_shape shape;
    View layout;       // where each element of that shape really lies
    bool has_identity; // a constant that came with one, and need not be hashed
    int depth;         // the longest chain of operations that leads to it
    // For bytes, perhaps a FLOAT32 tensor whose buffer has the same numbers in the same places.
    const Tensor *as_floats;
    // Once each. Removed operations may linger, so go through storage_writers and storage_readers.
    OperationList writers, readers;
} Storage;

// Elements that a fold may make beyond those that it reads.
enum { FOLDED_GROWTH = 1 << 20 };

// What is left to spend. Work is in multiply-adds, or elements visited.
typedef struct Budget {
    int64_t bytes, folded_bytes;
    double folding_work, run_work;
} Budget;

typedef enum Jump { JUMP_NONE, JUMP_FAILED, JUMP_PAUSED } Jump;

struct Compiler {
    const Target *target;
    const SegmentRequest *request;
    Segment *segment;
    Region *region;
    jmp_buf escape;
    anl_status status;

    Storage **storages;
    int storage_count;
    OperationList operations;
    Budget budget;

    const Node *node;    // being lowered
    const char *origin;  // what new steps give as their nodes
    struct Scope *scope; // the tensors of the network's values
    const Tensor *question;
    int answers_used;
    Arithmetic arithmetic;
};

// Ends the compilation with a status whose message has been set.
_Noreturn void abandon(Compiler *compiler, anl_status status);
// The argument, unless it is NULL from a failed allocation.
void *allocated(Compiler *compiler, void *memory);
#define SCRATCH(compiler, Type, count) ((Type *)scratch(compiler, count, sizeof(Type)))

// ---- The budget ----

Budget budget_start(void);
void budget_grant_node(Budget *budget, const Node *node);
void budget_grant_constant(Budget *budget, int64_t bytes);
// These two refuse the model when the budget runs out.
void budget_spend_memory(Compiler *compiler, int64_t count, size_t size);
void budget_spend_on_running(Compiler *compiler, const Step *step);
// False if the steps, whose result has so many bytes, must be left for the run.
bool budget_spend_on_folding(Budget *budget, int64_t bytes, const Step *steps, int count);
// Never overflows, unlike step_operations, and counts the primitives that do no arithmetic too.
double step_work(const Step *step);

// ---- Buffers ----

int storage_add(Compiler *compiler, BufferKind kind, anl_dtype dtype, const anl_shape *shape);

static inline Storage *storage_of(const Compiler *compiler, const View *view) {
    return compiler->storages[view->buffer];
}

OperationList storage_writers(Storage *storage);
OperationList storage_readers(Storage *storage);
// NULL unless there is exactly one.
Operation *storage_only_writer(Storage *storage);
Operation *storage_only_reader(Storage *storage);

// ---- Operations ----

void list_append(Compiler *compiler, OperationList *list, Operation *operation);
OperationList list_drop_removed(OperationList *list);
// Appends to the compilation's list, and to those of the buffers.
Operation *operation_add(Compiler *compiler, const Step *step);
// Makes the buffers' lists anew, in the order of the operations, after views were changed in place.
void operations_reindex(Compiler *compiler);

Step step_copying(const Compiler *compiler, const View *source, const View *destination);
bool step_is_copy(const Compiler *compiler, const Step *step);
// Convolve, pool and resample: those that like blocked layouts.
bool step_is_spatial(const Step *step);
// Correlate and covary: they like both inputs blocked, but make no image and have no epilogue.
bool step_sums_images(const Step *step);
// As against weights and tables.
bool step_input_is_image(const Step *step, int index);
// Gives the views the fewest and plainest axes that mean the same, which is how backends like them.
void step_tidy_axes(Step *step);
const char *origins_joined(Compiler *compiler, const char *first, const char *second);

enum { STEP_VIEW_CAPACITY = 1 + STEP_INPUT_CAPACITY + PROGRAM_OPERAND_CAPACITY };
// The output, then all that the step reads. Returns their number.
int step_views(Step *step, View *views[STEP_VIEW_CAPACITY]);

// Visits the operations in order. A visit rewrites by marking operations as removed and adding others, which take the
// place after the visited one and are visited next.
typedef void Visit(Compiler *compiler, Operation *operation);
void operations_rewrite(Compiler *compiler, Visit *visit);

// Removes the operation, and has `result` copied to its output instead; fusion then takes that copy away.
void operation_replace(Compiler *compiler, Operation *operation, const Tensor *result);
// Nothing else reads the view's working buffer, not even another view of the same step.
bool view_is_private(const Compiler *compiler, const Operation *reader, const View *view);
// The one operation that makes all of a private view's buffer, or NULL.
Operation *private_writer(const Compiler *compiler, const Operation *reader, const View *view);
// For a view of what `writer` wrote: the matching elements of `read`, a view with the shape of the writer's output.
bool view_through_step(const Compiler *compiler, const View *view, const Step *writer, const View *read, View *source);
// Where the view's elements were copied from, if that is one view.
bool view_before_copy(const Compiler *compiler, const View *view, View *source);

// ---- Tensors, for emit.h's own files and for passes that use it ----

View tensor_view(const Tensor *tensor);
const Tensor *tensor_from_view(Compiler *compiler, anl_dtype dtype, const View *view);
// The type that a tensor's elements are computed in: FLOAT32 for the 16-bit floats.
anl_dtype working_dtype(anl_dtype dtype);
void require_shape(Compiler *compiler, const anl_shape *shape);
void require_same_type(Compiler *compiler, const Tensor *a, const Tensor *b);
void require_window(Compiler *compiler, const Window *window, const anl_shape *output);
// A convolve, matmul or correlate whose shapes have been checked.
const Tensor *emit_product(Compiler *compiler, Primitive primitive, const Parameters *parameters, const Tensor *a,
                           const Tensor *b, anl_shape shape);
const Tensor *emit_empty(Compiler *compiler, anl_dtype dtype, anl_shape shape);
// A constant whose buffer has exactly the type given.
const Tensor *emit_raw_constant(Compiler *compiler, anl_dtype dtype, anl_shape shape, const void *data);
// A dense copy in a new buffer of the given shape, which has as many elements, and of the working type.
const Tensor *emit_copy(Compiler *compiler, const Tensor *tensor, anl_shape shape);
// Adds a step, if the device has its types.
void emit_step(Compiler *compiler, const Step *step);
// Makes a buffer for the steps' outputs to view, and adds the steps, or folds them into it. Returns the buffer.
int emit_steps(Compiler *compiler, anl_dtype dtype, const anl_shape *shape, Step *steps, int count);
// Whether a view shows a single constant value, and which.
bool view_is_scalar_constant(const Compiler *compiler, const View *view, Instruction *constant);
// A constant's elements, dense and in the tensor's own type.
void *constant_elements(Compiler *compiler, const Tensor *tensor, Region *region);

// ---- The passes, in order ----

// Lowers nodes until the network ends, or jumps with JUMP_PAUSED.
void pass_lower(Compiler *compiler);
void pass_connect_ports(Compiler *compiler);
// Drops the operations whose results nothing uses.
void pass_prune(Compiler *compiler);
void pass_simplify_convolutions(Compiler *compiler);
void pass_widen_pools(Compiler *compiler);
void pass_find_normalizations(Compiler *compiler);
void pass_hoist_scales(Compiler *compiler);
void pass_fuse(Compiler *compiler);
void pass_absorb_shortcuts(Compiler *compiler);
void pass_find_attention(Compiler *compiler);
// Such a matmul is given no epilogue, since attend has none.
bool step_may_end_attention(const Compiler *compiler, const Step *step);
void pass_elide_copies(Compiler *compiler);
void pass_choose_layouts(Compiler *compiler);
// The blocked layout that suits a spatial step's view of the buffer, if that view can be had in it.
bool find_blocked_layout(const Storage *storage, const View *view, View *layout);
void pass_choose_precision(Compiler *compiler);
void pass_work_in_ports(Compiler *compiler);
void pass_offer_chains(Compiler *compiler);
void pass_schedule(Compiler *compiler);
void pass_address(Compiler *compiler);
void step_address(const Compiler *compiler, Step *step);
// These two work on the segment's plan.
void pass_export(Compiler *compiler);
void pass_plan_memory(Compiler *compiler);

// Element-wise operations, copies and assembly: everything that becomes a map.
#include "compiler/compiler.h"
#include "compiler/expression.h"

// The result follows the memory order of the whole argument that is ready last. A transposed view then costs nothing
// here either, and the step that the map will join writes in its own order.
static void choose_memory_order(const Compiler *compiler, const Step *step, int order[ANL_MAX_RANK]) {
    const View *model = &step->output;
    int depth = 0;
    for (int i = step->operand_count - 1; i >= 0; i--) {
        const View *operand = &step->operands[i];
        const Storage *storage = storage_of(compiler, operand);
        if (storage->buffer.kind == BUFFER_CONSTANT || view_broadcasts(operand) || storage->depth < depth) continue;
        model = operand;
        depth = storage->depth;
    }
    view_memory_order(model, order);
}

// The program reads argument i as operand i.
static const Tensor *emit_map(Compiler *compiler, anl_dtype dtype, const Program *program,
                              const Tensor *const *arguments, int count) {
    anl_shape shape = arguments[0]->shape;
    for (int i = 1; i < count; i++) shape = broadcast_shapes(compiler, &shape, &arguments[i]->shape);
    if (shape_count(&shape) == 0) return emit_empty(compiler, dtype, shape);

    Step step = {
        .primitive = PRIMITIVE_MAP, .output = view_dense(0, &shape), .program = *program, .operand_count = count};
    for (int i = 0; i < count; i++) step.operands[i] = tensor_view(emit_broadcast(compiler, arguments[i], shape));
    step_simplify(compiler, &step);

    int order[ANL_MAX_RANK];
    choose_memory_order(compiler, &step, order);
    anl_shape stored_shape = view_transposed(&step.output, order).shape;
    View stored = view_dense(0, &stored_shape);
    for (int axis = 0; axis < shape.rank; axis++) step.output.strides[order[axis]] = stored.strides[axis];
    emit_steps(compiler, dtype, &stored_shape, &step, 1);
    return tensor_from_view(compiler, dtype, &step.output);
}

static uint8_t append(Program *program, Opcode opcode, anl_dtype type, uint8_t first, uint8_t second, uint8_t third) {
    program->instructions[program->count] =
        (Instruction){.opcode = (uint8_t)opcode, .type = (uint8_t)type, .arguments = {first, second, third}};
    return (uint8_t)program->count++;
}

// A program whose first instructions read the arguments.
static Program program_reading(const Tensor *const *arguments, int count) {
    Program program = {.count = count};
    for (int i = 0; i < count; i++)
        program.instructions[i] =
            (Instruction){.opcode = OP_OPERAND, .type = (uint8_t)working_dtype(arguments[i]->dtype), .integer = i};
    return program;
}

static void require_type_for(Compiler *compiler, Opcode opcode, anl_dtype dtype) {
    bool wants_float = opcode >= OP_FLOOR && opcode <= OP_ATAN;
    bool wants_integer = opcode >= OP_AND && opcode <= OP_SHIFT_RIGHT;
    if (dtype_is_float(dtype) ? wants_integer : wants_float)
        reject(compiler, "it is not defined for %s", anl_dtype_name(dtype));
}

void require_same_type(Compiler *compiler, const Tensor *a, const Tensor *b) {
    if (a->dtype != b->dtype)
        reject(compiler, "it mixes %s with %s", anl_dtype_name(a->dtype), anl_dtype_name(b->dtype));
}

const Tensor *emit_unary(Compiler *compiler, Opcode opcode, const Tensor *x) {
    require_type_for(compiler, opcode, x->dtype);
    Program program = program_reading(&x, 1);
    append(&program, opcode, working_dtype(x->dtype), 0, 0, 0);
    return emit_map(compiler, x->dtype, &program, &x, 1);
}

const Tensor *emit_binary(Compiler *compiler, Opcode opcode, const Tensor *a, const Tensor *b) {
    require_same_type(compiler, a, b);
    require_type_for(compiler, opcode, a->dtype);
    const Tensor *arguments[] = {a, b};
    Program program = program_reading(arguments, 2);
    uint8_t result = append(&program, opcode, working_dtype(a->dtype), 0, 1, 0);
    bool compares = opcode >= OP_LESS && opcode <= OP_EQUAL;
    if (compares) append(&program, OP_CONVERT, ANL_BOOL, result, 0, 0);
    return emit_map(compiler, compares ? ANL_BOOL : a->dtype, &program, arguments, 2);
}

const Tensor *emit_select(Compiler *compiler, const Tensor *condition, const Tensor *chosen, const Tensor *otherwise) {
    if (condition->dtype != ANL_BOOL)
        reject(compiler, "the condition is %s, not bool", anl_dtype_name(condition->dtype));
    require_same_type(compiler, chosen, otherwise);
    const Tensor *arguments[] = {condition, chosen, otherwise};
    Program program = program_reading(arguments, 3);
    anl_dtype type = working_dtype(chosen->dtype);
    append(&program, OP_SELECT, type, append(&program, OP_CONVERT, type, 0, 0, 0), 1, 2);
    return emit_map(compiler, chosen->dtype, &program, arguments, 3);
}

const Tensor *emit_convert(Compiler *compiler, const Tensor *x, anl_dtype dtype) {
    if (!anl_dtype_size(dtype)) refuse(compiler, "element type %d is not supported", (int)dtype);
    if (dtype == x->dtype || dtype == working_dtype(x->dtype)) {
        View view = tensor_view(x);
        return tensor_from_view(compiler, dtype, &view);
    }
    Program program = program_reading(&x, 1);
    uint8_t converted = append(&program, OP_CONVERT, dtype, 0, 0, 0);
    append(&program, OP_CONVERT, working_dtype(dtype), converted, 0, 0);
    return emit_map(compiler, dtype, &program, &x, 1);
}

const Tensor *emit_copy(Compiler *compiler, const Tensor *tensor, anl_shape shape) {
    if (shape_count(&shape) == 0) return emit_empty(compiler, tensor->dtype, shape);
    View source = tensor_view(tensor), destination = view_dense(0, &tensor->shape);
    Step step = step_copying(compiler, &source, &destination);
    View copy = view_dense(emit_steps(compiler, tensor->dtype, &shape, &step, 1), &shape);
    return tensor_from_view(compiler, tensor->dtype, &copy);
}

const Tensor *emit_assemble(Compiler *compiler, anl_dtype dtype, anl_shape shape, const Part *parts, int count) {
    require_shape(compiler, &shape);
    View dense = view_dense(0, &shape);
    const Tensor *whole = tensor_from_view(compiler, dtype, &dense), *last = NULL;
    Step *steps = SCRATCH(compiler, Step, count);
    int step_count = 0;
    int64_t covered = 0;
    for (const Part *part = parts; part < parts + count; part++) {
        require_same_type(compiler, whole, part->tensor);
        if (part->tensor->shape.rank != shape.rank) reject(compiler, "its tensors differ in rank");
        if (shape_count(&part->tensor->shape) == 0) continue;
        const Tensor *place = whole;
        for (int axis = 0; axis < shape.rank; axis++)
            place = emit_slice(compiler, place, axis, part->start[axis], part->tensor->shape.dims[axis],
                               part->step[axis] ? part->step[axis] : 1);
        View source = tensor_view(part->tensor), destination = tensor_view(place);
        steps[step_count] = step_copying(compiler, &source, &destination);
        step_simplify(compiler, &steps[step_count++]);
        covered += shape_count(&source.shape);
        last = view_is_dense(&destination) ? part->tensor : NULL;
    }
    if (covered != shape_count(&shape)) reject(compiler, "its parts do not make up %s", shape_text(&shape).text);
    if (step_count == 0) return emit_empty(compiler, dtype, shape);
    if (step_count == 1 && last) return last;
    dense.buffer = emit_steps(compiler, dtype, &shape, steps, step_count);
    return tensor_from_view(compiler, dtype, &dense);
}

const Tensor *emit_concatenate(Compiler *compiler, const Tensor *const *tensors, int count, int axis) {
    if (count < 1) reject(compiler, "there is nothing to concatenate");
    anl_shape shape = tensors[0]->shape;
    axis = checked_axis(compiler, axis, shape.rank);
    Part *parts = SCRATCH(compiler, Part, count);
    shape.dims[axis] = 0;
    for (int i = 0; i < count; i++) {
        anl_shape other = tensors[i]->shape;
        other.dims[axis] = shape.dims[axis];
        if (!shape_equal(&other, &shape))
            reject(compiler, "cannot concatenate %s and %s along axis %d", shape_text(&tensors[0]->shape).text,
                   shape_text(&tensors[i]->shape).text, axis);
        parts[i].tensor = tensors[i];
        parts[i].start[axis] = shape.dims[axis];
        shape.dims[axis] += tensors[i]->shape.dims[axis];
    }
    return emit_assemble(compiler, tensors[0]->dtype, shape, parts, count);
}

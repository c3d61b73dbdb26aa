// Compares what a kernel wrote with the reference, and describes trials.
#include "kernels/execute.h"
#include "kernels/generate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

// Kernels that trade accuracy for speed are known by a word in their names.
static const struct {
    const char *word;
    Looseness looseness;
} ACCURACY_CLASSES[] = {
    // The transforms of F(4, 3) amplify roundings, and spread them over a tile.
    {"winograd", {.shared = 16}},
    // Products of split operands drop two parts of up to 2^-23, and a step has up to 14 truncating additions of as
    // much.
    {"triple", {.term = 0x1p-19}},
    // Up to 24 terms at a time are multiplied and summed in half, whose roundings of 2^-11 seldom add up to four.
    {"packed", {.term = 0x1p-9}},
    {""},
};
_Static_assert(COUNT_OF(ACCURACY_CLASSES) <= ACCURACY_CLASS_CAPACITY, "a judge has room for each class");

bool judge_reject(Judge *judge, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(judge->verdict, sizeof judge->verdict, format, arguments);
    va_end(arguments);
    return false;
}

static const Expectation *expect(Judge *judge, const char *kernel) {
    Trial *trial = judge->trial;
    size_t class = 0;
    while (!strstr(kernel, ACCURACY_CLASSES[class].word)) class++;
    Expectation *expectation = &judge->expectations[class];
    if (expectation->stored) return expectation;
    int64_t count = shape_count(&trial->step.output.shape);
    expectation->results = reference_results(trial, ACCURACY_CLASSES[class].looseness, &expectation->faults);
    expectation->stored = trial_allocate(trial, count, sizeof(Value));
    for (int64_t i = 0; i < count; i++)
        expectation->stored[i] = reference_program(trial, &trial->step, i, expectation->results[i]);
    return expectation;
}

typedef enum Need { NEED_FORBIDDEN, NEED_ALLOWED, NEED_REQUIRED } Need;

static Need overflow_need(const Trial *trial, const Value *results, const Value *expected) {
    const Step *step = &trial->step;
    const Tensor *output = trial_tensor(trial, &step->output);
    bool watched = output->dtype == ANL_FLOAT16 && output->kind == BUFFER_WORKING;
    Need need = NEED_FORBIDDEN;
    for (int64_t i = 0; i < output->count; i++) {
        if (step->half_arithmetic && !isfinite(results[i].real)) return NEED_REQUIRED;
        double size = fabs(expected[i].real);
        // Halfway from the largest half to the next power of two.
        const double limit = 65520;
        if (!watched || size + expected[i].error <= HALF_MAX) continue;
        if (trial->options.abilities.half && isfinite(expected[i].error) && !(size - expected[i].error < limit))
            return NEED_REQUIRED;
        need = NEED_ALLOWED;
    }
    if (!step->half_arithmetic || trial->link_count) return need;
    const Tensor *input = trial_tensor(trial, &step->inputs[0]);
    for (int64_t i = 0; i < input->count; i++)
        if (fabs(tensor_real(input, i)) > HALF_MAX) return NEED_ALLOWED;
    return need;
}

static bool real_agrees(double actual, Value expected, anl_dtype dtype) {
    if (isnan(expected.real)) return isnan(actual);
    // A GPU may flush subnormal halves.
    if (dtype == ANL_FLOAT16 && actual == 0 && fabs(expected.real) - expected.error < 0x1p-14) return true;
    return actual >= round_to_storage(expected.real - expected.error, dtype) &&
           actual <= round_to_storage(expected.real + expected.error, dtype);
}

static ShapeText position_text(const Tensor *tensor, int64_t index) {
    anl_shape position = tensor->view.shape;
    for (int axis = position.rank - 1; axis >= 0; axis--) {
        position.dims[axis] = index % tensor->view.shape.dims[axis];
        index /= tensor->view.shape.dims[axis];
    }
    return shape_text(&position);
}

static bool reject_element(Judge *judge, const Tensor *output, const Value *expected, int64_t first, int64_t last,
                           int64_t wrong) {
    const Trial *trial = judge->trial;
    char values[128], operands[160] = "";
    if (dtype_is_float(output->dtype))
        (void)snprintf(values, sizeof values, "%.9g, not %.9g +- %.2g", tensor_real(output, first),
                       expected[first].real, expected[first].error);
    else
        (void)snprintf(values, sizeof values, "%" PRId64 ", not %" PRId64, tensor_integer(output, first),
                       expected[first].integer);
    for (int i = 0; i < trial->step.operand_count; i++) {
        const Tensor *operand = trial_tensor(trial, &trial->step.operands[i]);
        size_t length = strlen(operands);
        if (dtype_is_float(operand->dtype))
            (void)snprintf(operands + length, sizeof operands - length, "; operand %.9g", tensor_real(operand, first));
        else
            (void)snprintf(operands + length, sizeof operands - length, "; operand %" PRId64,
                           tensor_integer(operand, first));
    }
    return judge_reject(judge, "%" PRId64 " of %" PRId64 " elements are wrong, up to %s; %s is %s%s", wrong,
                        output->count, position_text(output, last).text, position_text(output, first).text, values,
                        operands);
}

static bool judge_elements(Judge *judge, const Tensor *output, const Value *expected) {
    int64_t wrong = 0, first = 0, last = 0, inexact = 0;
    double squares = 0;
    for (int64_t i = 0; i < output->count; i++) {
        *(isinf(expected[i].error) ? &judge->exempt : &judge->compared) += 1;
        if (isinf(expected[i].error)) continue;
        double actual = tensor_real(output, i);
        bool agrees = dtype_is_float(output->dtype) ? real_agrees(actual, expected[i], output->dtype)
                                                    : tensor_integer(output, i) == expected[i].integer;
        if (!agrees && wrong++ == 0) first = i;
        if (!agrees) last = i;
        if (expected[i].error == 0 || !isfinite(actual)) continue;
        double storage = output->dtype == ANL_FLOAT16 ? 0x1p-10 * fabs(actual) + 0x1p-14 : 0;
        squares += pow((actual - expected[i].real) / (expected[i].error + storage), 2);
        inexact++;
    }
    if (wrong) return reject_element(judge, output, expected, first, last, wrong);
    // The bounds are for the unluckiest element, so a whole output that comes near them has a bias.
    double typical = sqrt(squares / (double)larger(inexact, 1));
    if (judge->trial->step.primitive == PRIMITIVE_MAP || inexact < 256 || typical <= 0.5) return true;
    return judge_reject(judge, "the errors' root mean square is %.2f of their bounds", typical);
}

static bool judge_surroundings(Judge *judge, const Tensor *output, bool whole, bool overflowed) {
    Trial *trial = judge->trial;
    bool *covered = trial_allocate(trial, output->buffer_count, sizeof(bool));
    int64_t padding_count;
    const int64_t *padding = trial_padding_offsets(trial, output, &padding_count);
    for (int64_t i = 0; i < padding_count; i++) {
        double lane = element_get_real(output->data, output->dtype, padding[i]);
        if (lane != 0 && !overflowed)
            return judge_reject(judge, "the padding lane at offset %" PRId64 " holds %g, not 0", padding[i], lane);
        covered[padding[i]] = true;
    }
    for (int64_t i = 0; i < output->count; i++) covered[output->offsets[i]] = true;
    const uint8_t *before = trial_tensor(trial, &output->view)->data, *after = output->data;
    for (size_t byte = 0, size = anl_dtype_size(output->dtype); whole && byte < tensor_bytes(output); byte++)
        if (before[byte] != after[byte] && !covered[byte / size])
            return judge_reject(judge, "offset %zu of the output's buffer was written, outside the view", byte / size);
    return true;
}

bool judge_output(Judge *judge, const char *kernel, const void *buffer, bool whole, unsigned faults) {
    const Expectation *expectation = expect(judge, kernel);
    Tensor output = *trial_tensor(judge->trial, &judge->trial->step.output);
    output.data = (void *)buffer;
    Need need = overflow_need(judge->trial, expectation->results, expectation->stored);
    bool overflowed = faults & FAULT_OVERFLOW;
    if (!overflowed && need == NEED_REQUIRED) return judge_reject(judge, "FAULT_OVERFLOW was not raised");
    // After a true overflow, the run is done again and its values do not matter.
    bool discarded = overflowed && need != NEED_FORBIDDEN && judge->trial->step.half_arithmetic;
    if (!discarded && !judge_elements(judge, &output, expectation->stored)) return false;
    if (overflowed && need == NEED_FORBIDDEN) return judge_reject(judge, "FAULT_OVERFLOW was raised without cause");
    if ((faults & ~(unsigned)FAULT_OVERFLOW) != expectation->faults)
        return judge_reject(judge, "the fault bits are %u, not %u", faults, expectation->faults);
    return judge_surroundings(judge, &output, whole, discarded);
}

static void print_tensor(FILE *stream, const char *role, const Tensor *tensor) {
    static const char *const kinds[] = {[BUFFER_WORKING] = "working",
                                        [BUFFER_CONSTANT] = "constant",
                                        [BUFFER_BOUND] = "bound",
                                        [BUFFER_CHAINED] = "chained"};
    const View *view = &tensor->view;
    (void)fprintf(stream, "    %-7s %-8s %-8s %s strides", role, kinds[tensor->kind], anl_dtype_name(tensor->dtype),
                  shape_text(&view->shape).text);
    for (int axis = 0; axis < view->shape.rank; axis++)
        (void)fprintf(stream, " %" PRId64 "%s", view->strides[axis], axis == view->blocked_axis ? "(blocked)" : "");
    (void)fprintf(stream, " at %" PRId64 " of %" PRId64 "\n", view->offset, tensor->buffer_count);
}

static void print_instruction(FILE *stream, int number, const Instruction *instruction) {
    (void)fprintf(stream, "%s @%d=%s", number ? ";" : "    program", number, opcode_name(instruction->opcode));
    if (instruction->type != ANL_FLOAT32) (void)fprintf(stream, ".%s", anl_dtype_name(instruction->type));
    for (int i = 0; i < opcode_argument_count(instruction->opcode); i++)
        (void)fprintf(stream, " @%d", instruction->arguments[i]);
    if (instruction->opcode == OP_CONSTANT && dtype_is_float(instruction->type))
        (void)fprintf(stream, " %g", instruction->real);
    else if (instruction->opcode == OP_CONSTANT || instruction->opcode == OP_OPERAND)
        (void)fprintf(stream, " %" PRId64, instruction->integer);
}

static void print_step(FILE *stream, const Trial *trial, const Step *step) {
    const Parameters *parameters = &step->parameters;
    const Window *window = &parameters->window;
    (void)fprintf(stream, "    %s %s%s", primitive_name(step->primitive), step_text(step).text,
                  step->half_arithmetic ? ", half arithmetic" : "");
    if (window->size[0])
        (void)fprintf(stream, ", stride %d %d, dilation %d %d, pad %d %d", window->stride[0], window->stride[1],
                      window->dilation[0], window->dilation[1], window->pad[0], window->pad[1]);
    const struct {
        const char *name;
        double value;
    } others[] = {{"combine", parameters->combine},       {"normalization", parameters->normalization},
                  {"epsilon", parameters->epsilon},       {"scale", parameters->scale},
                  {"descending", parameters->descending}, {"threshold", parameters->threshold},
                  {"limit", parameters->limit},           {"upsampled", parameters->upsampled},
                  {"shuffle y", parameters->shuffle[0]},  {"shuffle x", parameters->shuffle[1]},
                  {"crop y", parameters->crop[0]},        {"crop x", parameters->crop[1]}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].value != 0) (void)fprintf(stream, ", %s %g", others[i].name, others[i].value);
    (void)fputc('\n', stream);
    for (int i = 0; i < step_read_count(step); i++)
        print_tensor(stream, i < step->input_count ? "input" : "operand", trial_tensor(trial, step_read(step, i)));
    print_tensor(stream, "output", trial_tensor(trial, &step->output));
    for (int i = 0; i < step->program.count; i++) print_instruction(stream, i, &step->program.instructions[i]);
    if (step->program.count) (void)fputc('\n', stream);
}

void print_trial(FILE *stream, const Trial *trial) {
    for (int i = 0; i < trial->link_count; i++) print_step(stream, trial, &trial->links[i]);
    print_step(stream, trial, &trial->step);
}

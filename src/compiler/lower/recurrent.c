// RNN, GRU and LSTM, unrolled in time. The inputs' share of every step is one matrix product.
#include "compiler/lower/arrange.h"

#include <strings.h>

enum { INPUT_X, INPUT_W, INPUT_R, INPUT_BIAS, INPUT_LENGTHS, INPUT_HIDDEN, INPUT_CELL, INPUT_PEEPHOLES };
enum { MOST_ACTIVATIONS = 3 };
typedef enum Direction { FORWARD, REVERSE, BIDIRECTIONAL } Direction;

typedef struct Activation {
    OperatorId id;
    double alpha, beta;
} Activation;

// Each [batch, size]. Only an LSTM has a cell.
typedef struct State {
    const Tensor *hidden, *cell;
} State;

// One direction of a layer.
typedef struct Layer {
    const Call *call;
    int64_t size;
    const Tensor *recurrence;             // [size, gates * size]
    const Tensor *reset_bias, *peepholes; // each may be NULL
    const Activation *activations;
} Layer;

// `drive` is the input's share of the gates, [batch, gates * size], with the biases.
typedef State Cell(const Layer *layer, const Tensor *drive, State state);

typedef struct Kind {
    Cell *cell;
    int gates, activation_count;
    OperatorId activations[MOST_ACTIVATIONS];
} Kind;

static const Tensor *gates_of(const Layer *layer, const Tensor *all, int first, int count) {
    return emit_slice(layer->call->compiler, all, -1, first * layer->size, count * layer->size, 1);
}

static const Tensor *apply(const Layer *layer, int index, const Tensor *x) {
    const Activation *activation = &layer->activations[index];
    return activate(layer->call->compiler, activation->id, x, activation->alpha, activation->beta);
}

static const Tensor *apply_clipped(const Layer *layer, int index, const Tensor *x) {
    double limit = attribute_real(layer->call, "clip", 0);
    return apply(layer, index, limit > 0 ? clamp(layer->call->compiler, x, -limit, limit) : x);
}

static const Tensor *recur(const Layer *layer, const Tensor *hidden, int first, int count) {
    return emit_matmul(layer->call->compiler, hidden, gates_of(layer, layer->recurrence, first, count));
}

static State plain_cell(const Layer *layer, const Tensor *drive, State state) {
    return (State){apply_clipped(layer, 0, add(layer->call->compiler, recur(layer, state.hidden, 0, 1), drive))};
}

// The gates are update, reset and candidate.
static State gru_cell(const Layer *layer, const Tensor *drive, State state) {
    Compiler *compiler = layer->call->compiler;
    const Tensor *gates =
        apply_clipped(layer, 0, add(compiler, recur(layer, state.hidden, 0, 2), gates_of(layer, drive, 0, 2)));
    const Tensor *update = gates_of(layer, gates, 0, 1), *reset = gates_of(layer, gates, 1, 1), *memory;
    if (attribute_flag(layer->call, "linear_before_reset", false))
        memory = multiply(compiler, add_optional(compiler, recur(layer, state.hidden, 2, 1), layer->reset_bias), reset);
    else
        memory = recur(layer, multiply(compiler, state.hidden, reset), 2, 1);
    const Tensor *candidate = apply_clipped(layer, 1, add(compiler, memory, gates_of(layer, drive, 2, 1)));
    return (State){add(compiler, candidate, multiply(compiler, update, subtract(compiler, state.hidden, candidate)))};
}

static const Tensor *lstm_gate(const Layer *layer, const Tensor *gates, int index, const Tensor *cell) {
    Compiler *compiler = layer->call->compiler;
    const Tensor *peep =
        layer->peepholes ? multiply(compiler, cell, gates_of(layer, layer->peepholes, index, 1)) : NULL;
    return apply_clipped(layer, 0, add_optional(compiler, gates_of(layer, gates, index, 1), peep));
}

// The gates are input, output, forget and candidate.
static State lstm_cell(const Layer *layer, const Tensor *drive, State state) {
    Compiler *compiler = layer->call->compiler;
    const Tensor *gates = add(compiler, recur(layer, state.hidden, 0, 4), drive);
    const Tensor *input = lstm_gate(layer, gates, 0, state.cell);
    const Tensor *forget = attribute_flag(layer->call, "input_forget", false)
                               ? number_with(compiler, OP_SUBTRACT, 1, input)
                               : lstm_gate(layer, gates, 2, state.cell);
    const Tensor *candidate = apply_clipped(layer, 1, gates_of(layer, gates, 3, 1));
    const Tensor *cell = add(compiler, multiply(compiler, forget, state.cell), multiply(compiler, input, candidate));
    return (State){multiply(compiler, lstm_gate(layer, gates, 1, cell), apply(layer, 2, cell)), cell};
}

static double next_parameter(Reals *list, double fallback) {
    if (list->count == 0) return fallback;
    list->count--;
    return *list->items++;
}

// Those of all the directions. Each takes as many parameters as it has from the two lists.
static const Activation *read_activations(const Call *call, const Kind *kind, int directions) {
    static const struct {
        const char *name;
        int parameters;
    } known[] = {{"Relu", 0},     {"Tanh", 0},       {"Sigmoid", 0},         {"Softsign", 0},
                 {"Softplus", 0}, {"LeakyRelu", 1},  {"ThresholdedRelu", 1}, {"Elu", 1},
                 {"Affine", 2},   {"ScaledTanh", 2}, {"HardSigmoid", 2}};
    const anl_attribute *names = attribute_of_type(call, "activations", ANL_ATTRIBUTE_STRINGS);
    Reals alphas = attribute_reals(call, "activation_alpha"), betas = attribute_reals(call, "activation_beta");
    int count = directions * kind->activation_count;
    if (names && names->count < (size_t)count)
        require_count(call->compiler, "activations", (int64_t)names->count, count);
    Activation *activations = scratch(call->compiler, count, sizeof *activations);
    for (int i = 0; i < count; i++) {
        activations[i].id = kind->activations[i % kind->activation_count];
        if (!names) continue;
        size_t row = 0;
        while (strcasecmp(known[row].name, names->strings[i]) != 0)
            if (++row == COUNT_OF(known)) reject(call->compiler, "\"%s\" is not an activation", names->strings[i]);
        activations[i].id = operator_find(known[row].name)->id;
        const double *defaults = activation_defaults(activations[i].id);
        if (known[row].parameters > 0) activations[i].alpha = next_parameter(&alphas, defaults[0]);
        if (known[row].parameters > 1) activations[i].beta = next_parameter(&betas, defaults[1]);
    }
    return activations;
}

// A whole node, with time first whatever its layout.
typedef struct Sequence {
    const Kind *kind;
    const Tensor *x;
    int64_t batch, size;
    int steps, directions;
    bool batch_first;
} Sequence;

// One direction's part of an input that has one for each. NULL if the input is absent.
static const Tensor *direction_input(const Call *call, const Sequence *sequence, int index, int direction,
                                     anl_shape shape) {
    const Tensor *input =
        optional_input_of_shape(call, index, join_shapes(call->compiler, SHAPE(sequence->directions), shape));
    return input ? take(call->compiler, input, 0, direction) : NULL;
}

static const Tensor *initial_state(const Call *call, const Sequence *sequence, int index, int direction) {
    anl_shape shape = SHAPE(sequence->batch, sequence->size);
    if (!optional_input(call, index)) return filled(call->compiler, sequence->x->dtype, shape, 0);
    if (!sequence->batch_first) return direction_input(call, sequence, index, direction, shape);
    shape = SHAPE(sequence->batch, sequence->directions, sequence->size);
    return take(call->compiler, optional_input_of_shape(call, index, shape), 1, direction);
}

// Both biases are added here, except one that a GRU's reset gate scales, which is left in the layer.
static const Tensor *drive_of(Layer *layer, const Sequence *sequence, int direction) {
    const Call *call = layer->call;
    Compiler *compiler = call->compiler;
    int gates = sequence->kind->gates;
    const Tensor *weights =
        direction_input(call, sequence, INPUT_W, direction, SHAPE(gates * layer->size, last_size(sequence->x)));
    const Tensor *drive = matrix_product(compiler, sequence->x, transpose_matrices(compiler, weights));
    const Tensor *biases = direction_input(call, sequence, INPUT_BIAS, direction, SHAPE(2 * gates * layer->size));
    if (!biases) return drive;
    const Tensor *recurrent = gates_of(layer, biases, gates, gates);
    if (operator_of(call) == OPERATOR_GRU && attribute_flag(call, "linear_before_reset", false)) {
        layer->reset_bias = gates_of(layer, recurrent, 2, 1);
        recurrent = pad_axis(compiler, gates_of(layer, recurrent, 0, 2), 0, 0, layer->size, 0);
    }
    return add(compiler, drive, add(compiler, gates_of(layer, biases, 0, gates), recurrent));
}

// Gives the last state, and the outputs of all the steps.
static State run_direction(const Call *call, const Sequence *sequence, int direction, bool backwards,
                           const Tensor **all) {
    Compiler *compiler = call->compiler;
    const Kind *kind = sequence->kind;
    int64_t size = sequence->size;
    const Tensor *recurrence = direction_input(call, sequence, INPUT_R, direction, SHAPE(kind->gates * size, size));
    Layer layer = {
        .call = call,
        .size = size,
        .recurrence = transpose_matrices(compiler, recurrence),
        .peepholes = direction_input(call, sequence, INPUT_PEEPHOLES, direction, SHAPE(3 * size)),
        .activations = read_activations(call, kind, sequence->directions) + direction * kind->activation_count,
    };
    const Tensor *drive = drive_of(&layer, sequence, direction);
    const Tensor *lengths = optional_input_of_shape(call, INPUT_LENGTHS, SHAPE(sequence->batch));
    const Tensor **outputs = scratch(compiler, sequence->steps, sizeof(const Tensor *));
    State state = {initial_state(call, sequence, INPUT_HIDDEN, direction),
                   initial_state(call, sequence, INPUT_CELL, direction)};
    for (int i = 0; i < sequence->steps; i++) {
        int time = backwards ? sequence->steps - 1 - i : i;
        State next = kind->cell(&layer, take(compiler, drive, 0, time), state);
        outputs[time] = next.hidden;
        if (lengths) { // past its end a sequence keeps its state and gives zeros
            const Tensor *running = number_with(compiler, OP_LESS, time, insert_axis(compiler, lengths, 1));
            outputs[time] = keep_where(compiler, running, next.hidden, 0);
            next.hidden = emit_select(compiler, running, next.hidden, state.hidden);
            if (next.cell) next.cell = emit_select(compiler, running, next.cell, state.cell);
        }
        state = next;
    }
    *all = sequence->steps > 0 ? stack(compiler, outputs, sequence->steps, 0) : gates_of(&layer, drive, 0, 1);
    return state;
}

void lower_recurrent(const Call *call) {
    static const Kind plain = {plain_cell, 1, 1, {OPERATOR_Tanh}},
                      gru = {gru_cell, 3, 2, {OPERATOR_Sigmoid, OPERATOR_Tanh}};
    static const Kind lstm = {lstm_cell, 4, 3, {OPERATOR_Sigmoid, OPERATOR_Tanh, OPERATOR_Tanh}};
    Compiler *compiler = call->compiler;
    Direction direction = attribute_choice(call, "direction", "forward|reverse|bidirectional");
    Sequence sequence = {
        .kind = operator_of(call) == OPERATOR_LSTM  ? &lstm
                : operator_of(call) == OPERATOR_GRU ? &gru
                                                    : &plain,
        .x = input_of_rank(call, INPUT_X, 3, 3),
        .size = attribute_size(call, "hidden_size", last_size(input_of_rank(call, INPUT_R, 3, 3))),
        .directions = direction == BIDIRECTIONAL ? 2 : 1,
        .batch_first = attribute_flag(call, "layout", false),
    };
    if (sequence.batch_first) sequence.x = emit_move_axis(compiler, sequence.x, 0, 1);
    sequence.steps = checked_rounds(compiler, "time steps", sequence.x->shape.dims[0]);
    sequence.batch = sequence.x->shape.dims[1];

    const Tensor *results[3][2] = {0}; // for each output and direction
    for (int i = 0; i < sequence.directions; i++) {
        State last = run_direction(call, &sequence, i, direction == REVERSE || i == 1, &results[0][i]);
        results[1][i] = last.hidden;
        results[2][i] = last.cell;
    }
    for (int i = 0; i < 3; i++) {
        if (!wants_output(call, i)) continue;
        const Tensor *output = stack(compiler, results[i], sequence.directions, -3);
        call->outputs[i] = sequence.batch_first ? emit_move_axis(compiler, output, -2, 0) : output;
    }
}

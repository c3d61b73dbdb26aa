// Splits an epilogue into head and tail, and points kernels at their part of the output.
#include "backends/cpu/vector/epilogue.h"

static bool has_whole_blocks(const View *view) {
    return view->blocked_axis == 1 || (view->strides[1] == 1 && view->shape.dims[1] % BLOCK == 0);
}

static bool strides_agree(const View *view, int axis, int64_t stride) {
    return view->shape.dims[axis] == 1 || view->strides[axis] == stride;
}

static bool is_flat(const View *view) {
    return strides_agree(view, 2, view->shape.dims[3] * view->strides[3]);
}

// The first instruction past `after` that uses the value, or -1.
static int next_user(const Program *program, int value, int after) {
    for (int i = after + 1; i < program->count; i++)
        for (int a = 0; a < opcode_argument_count(program->instructions[i].opcode); a++)
            if (program->instructions[i].arguments[a] == value) return i;
    return -1;
}

static bool take_addend(Epilogue *self, const Program *program, int value, int user) {
    int other = program_other_argument(program, user, OP_ADD, value);
    if (other < 0 || program->instructions[other].opcode != OP_OPERAND || self->activation.kind) return false;
    int operand = (int)program->instructions[other].integer;
    const View *view = &self->operands[operand];
    bool is_bias = self->bias < 0 && strides_agree(view, 2, 0) && strides_agree(view, 3, 0);
    bool is_residual = self->residual < 0 && self->direct && has_whole_blocks(view) &&
                       strides_agree(view, 2, self->output.strides[2]) &&
                       strides_agree(view, 3, self->output.strides[3]);
    if (is_bias || is_residual) *(is_bias ? &self->bias : &self->residual) = operand;
    return is_bias || is_residual;
}

static bool take_bound(Activation *activation, const Program *program, int value, int user) {
    const Instruction *instruction = &program->instructions[user];
    float bound = instruction->arguments[0] == value ? program_constant(program, instruction->arguments[1]) : NAN;
    if (isnan(bound) || activation->kind == ACTIVATION_LEAKY) return false;
    if (instruction->opcode == OP_MAX && !activation->kind)
        activation->low = bound;
    else if (instruction->opcode == OP_MIN)
        activation->high = fminf(activation->high, bound);
    else
        return false;
    activation->kind = ACTIVATION_CLAMP;
    return true;
}

// Takes max(x, x * slope), and gives the instruction that holds it, or else -1.
static int take_leak(Activation *activation, const Program *program, int value, int first, int second) {
    float slope = program_constant(program, program_other_argument(program, first, OP_MULTIPLY, value));
    bool matches = !activation->kind && slope > 0 && program_other_argument(program, second, OP_MAX, value) == first &&
                   next_user(program, value, second) < 0 && next_user(program, first, first) == second &&
                   next_user(program, first, second) < 0;
    if (matches) *activation = (Activation){ACTIVATION_LEAKY, .slope = slope};
    return matches ? second : -1;
}

// Whatever the head computes becomes the tail's result.
static void take_head(Epilogue *self, Program *program) {
    int value = -1;
    for (int i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode != OP_RESULT) continue;
        if (value >= 0) return;
        value = i;
    }
    for (int user; value >= 0 && (user = next_user(program, value, value)) >= 0; value = user) {
        int second = next_user(program, value, user);
        if (second >= 0)
            user = take_leak(&self->activation, program, value, user, second);
        else if (!take_addend(self, program, value, user) && !take_bound(&self->activation, program, value, user))
            return;
        if (user >= 0) program->instructions[user] = (Instruction){OP_RESULT, ANL_FLOAT32};
    }
}

void epilogue_take_views(Epilogue *epilogue, const Step *step) {
    epilogue->output = step->output;
    epilogue->spacing[0] = epilogue->spacing[1] = 1;
    for (int i = 0; i < step->operand_count; i++) epilogue->operands[i] = step->operands[i];
}

static void split_program(Epilogue *epilogue, Program program, bool direct) {
    epilogue->direct = direct;
    epilogue->bias = epilogue->residual = -1;
    epilogue->activation = (Activation){ACTIVATION_NONE, -INFINITY, INFINITY};
    take_head(epilogue, &program);
    code_compile(&epilogue->tail, &program);
}

void epilogue_compile(Epilogue *epilogue, const Step *step) {
    epilogue->flat = is_flat(&epilogue->output) && epilogue->spacing[0] == 1;
    for (int i = 0; i < step->operand_count; i++) epilogue->flat &= is_flat(&epilogue->operands[i]);
    split_program(epilogue, step->program, has_whole_blocks(&epilogue->output) && !step->chained);
    // Pixels far apart share few of a cache's sets, and would be gone before the tail came back to them.
    if (!epilogue->tail.is_identity && epilogue->output.strides[3] > BLOCK)
        split_program(epilogue, step->program, false);
}

static Tile patch_tile(const Epilogue *self, const View *view, const void *data, const Patch *patch, int64_t block,
                       int64_t row) {
    Tile tile = tile_of_pixels(view, data, patch->image, block, patch->y + row * self->spacing[0], patch->x);
    tile.row_stride *= self->spacing[1];
    return tile;
}

static Tile operand_tile(const Epilogue *self, const Job *job, int operand, const Patch *patch, int64_t block,
                         int64_t row) {
    const void *data = job->reads[job->step->input_count + operand];
    return patch_tile(self, &self->operands[operand], data, patch, block, row);
}

static ptrdiff_t block_stride_of(const View *view) {
    return view->blocked_axis == 1 ? view->strides[1] : BLOCK;
}

void outlet_open(Outlet *outlet, const Epilogue *epilogue, const Job *job, Patch patch, int64_t first_block, int blocks,
                 float *staging) {
    const View *output = &epilogue->output;
    bool direct = epilogue->direct;
    outlet->data =
        direct ? tile_of_pixels(output, job->output, patch.image, first_block, patch.y, patch.x).data : staging;
    outlet->block_stride = direct ? block_stride_of(output) : patch.height * patch.width * BLOCK;
    outlet->row_stride = direct ? output->strides[2] * epilogue->spacing[0] : patch.width * BLOCK;
    outlet->pixel_stride = direct ? output->strides[3] * epilogue->spacing[1] : BLOCK;
    outlet->residual = NULL;
    outlet->residual_block_stride = 0;
    if (epilogue->residual >= 0) {
        outlet->residual = operand_tile(epilogue, job, epilogue->residual, &patch, first_block, 0).data;
        outlet->residual_block_stride = block_stride_of(&epilogue->operands[epilogue->residual]);
    }
    for (int i = 0; i < blocks; i++) {
        if (epilogue->bias < 0)
            block_fill(outlet->bias + i * BLOCK, 0);
        else
            tile_load(outlet->bias + i * BLOCK, 0,
                      operand_tile(epilogue, job, epilogue->bias, &patch, first_block + i, 0), 1,
                      block_lanes(output->shape.dims[1], first_block + i));
    }
    outlet->activation = epilogue->activation;
    outlet->patch = patch;
    outlet->first_block = first_block;
    outlet->blocks = blocks;
}

// Stores the largest of each 2x2 pixels as the pool's output. The patch starts at an even row and column.
static void pool_outlet(const Outlet *outlet, const Job *pool) {
    const Patch *patch = &outlet->patch;
    const View *output = &pool->step->output;
    for (int i = 0; i < outlet->blocks; i++) {
        for (int64_t y = 0; y < patch->height / 2; y++) {
            const float *top = outlet_row(outlet, i, 2 * y).data, *bottom = top + outlet->row_stride;
            float *to = tile_of_pixels(output, pool->output, patch->image, outlet->first_block + i, patch->y / 2 + y,
                                       patch->x / 2)
                            .data;
            for (int64_t x = 0; x < patch->width / 2; x++)
                UNROLLED (v, BLOCK_VECTORS) {
                    ptrdiff_t left = 2 * x * BLOCK + v * LANES, right = left + BLOCK;
                    vector_store(to + x * output->strides[3] + v * LANES,
                                 vector_max(vector_max(vector_load(top + left), vector_load(top + right)),
                                            vector_max(vector_load(bottom + left), vector_load(bottom + right))));
                }
        }
    }
}

void outlet_close(const Outlet *outlet, const Epilogue *epilogue, const Job *job) {
    const Patch *patch = &outlet->patch;
    const View *output = &epilogue->output;
    bool chained = job->step->chained;
    int64_t rows_at_once = epilogue->flat && patch->width == output->shape.dims[3] ? patch->height : 1;
    for (int i = 0; i < outlet->blocks; i++) {
        int64_t block = outlet->first_block + i;
        int lanes = block_lanes(output->shape.dims[1], block);
        if ((epilogue->direct || chained) && epilogue->tail.is_identity && lanes == BLOCK) continue;
        for (int64_t row = 0; row < patch->height; row += rows_at_once) {
            Tile operands[PROGRAM_OPERAND_CAPACITY];
            for (int k = 0; k < job->step->operand_count; k++)
                operands[k] = operand_tile(epilogue, job, k, patch, block, row);
            Tile result =
                tile_of_rows(outlet->data + i * outlet->block_stride + row * outlet->row_stride, outlet->pixel_stride);
            Tile to = chained ? result : patch_tile(epilogue, output, job->output, patch, block, row);
            code_run(&epilogue->tail, result, operands, to, rows_at_once * patch->width, lanes);
        }
    }
    if (chained && job->step[1].primitive == PRIMITIVE_POOL) pool_outlet(outlet, job + 1);
}

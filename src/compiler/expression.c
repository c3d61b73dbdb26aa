// Algebra on a step's element-wise program together with its operands.
#include "compiler/expression.h"

#include <string.h>

enum { NO_OPERAND = -1 };

// Room for two programs, before they are trimmed to one.
typedef struct Expression {
    Instruction instructions[2 * PROGRAM_CAPACITY];
    View operands[2 * PROGRAM_OPERAND_CAPACITY];
    int count, operand_count;
} Expression;

static bool is_real(const Instruction *instruction, double value) {
    return instruction->opcode == OP_CONSTANT && dtype_is_float(instruction->type) && instruction->real == value;
}

// An earlier instruction that has this one's value by some identity, or -1.
static int find_equivalent(const Expression *expression, const Instruction *instruction) {
    if (opcode_argument_count(instruction->opcode) == 0) return -1;
    const uint8_t *arguments = instruction->arguments;
    const Instruction *first = &expression->instructions[arguments[0]],
                      *second = &expression->instructions[arguments[1]];
    const Instruction *source = &expression->instructions[first->arguments[0]];
    switch (instruction->opcode) {
    case OP_CONVERT:
        if (first->type == instruction->type) return arguments[0];
        // A comparison that went to BOOL and back is what it was.
        bool compared = source->opcode >= OP_LESS && source->opcode <= OP_EQUAL;
        return first->opcode == OP_CONVERT && compared && source->type == instruction->type ? first->arguments[0] : -1;
    case OP_MULTIPLY: return is_real(second, 1) ? arguments[0] : is_real(first, 1) ? arguments[1] : -1;
    case OP_DIVIDE:
    case OP_POWER: return is_real(second, 1) ? arguments[0] : -1;
    default: return -1;
    }
}

static bool instruction_equal(const Instruction *a, const Instruction *b) {
    return a->opcode == b->opcode && a->type == b->type && a->integer == b->integer &&
           memcmp(a->arguments, b->arguments, sizeof a->arguments) == 0;
}

static int add_instruction(Expression *expression, Instruction instruction) {
    if (instruction.opcode == OP_POWER && is_real(&expression->instructions[instruction.arguments[1]], 2)) {
        instruction.opcode = OP_MULTIPLY;
        instruction.arguments[1] = instruction.arguments[0];
    }
    int equivalent = find_equivalent(expression, &instruction);
    if (equivalent >= 0) return equivalent;
    for (int i = 0; i < expression->count; i++)
        if (instruction_equal(&expression->instructions[i], &instruction)) return i;
    expression->instructions[expression->count] = instruction;
    return expression->count++;
}

static int add_operand(Expression *expression, const View *view) {
    for (int i = 0; i < expression->operand_count; i++)
        if (view_equal(&expression->operands[i], view)) return i;
    expression->operands[expression->operand_count] = *view;
    return expression->operand_count++;
}

// Returns the instruction with the program's value.
static int add_program(const Compiler *compiler, Expression *expression, const Step *step, int replaced,
                       int replacement) {
    if (step->program.count <= 0)
        return add_instruction(expression, (Instruction){.opcode = OP_RESULT, .type = ANL_FLOAT32});
    int moved[PROGRAM_CAPACITY] = {0};
    for (int i = 0; i < step->program.count; i++) {
        Instruction instruction = step->program.instructions[i];
        if (instruction.opcode == OP_OPERAND && instruction.integer == replaced) {
            moved[i] = replacement;
            continue;
        }
        if (instruction.opcode == OP_OPERAND) {
            const View *view = &step->operands[instruction.integer];
            if (!view_is_scalar_constant(compiler, view, &instruction))
                instruction.integer = add_operand(expression, view);
        }
        for (int j = 0; j < opcode_argument_count(instruction.opcode); j++)
            instruction.arguments[j] = (uint8_t)moved[instruction.arguments[j]];
        moved[i] = add_instruction(expression, instruction);
    }
    return moved[step->program.count - 1];
}

// Keeps what the root needs. Each operand has one instruction that reads it.
static bool store_expression(const Expression *expression, int root, Step *step) {
    bool needed[COUNT_OF(expression->instructions)] = {0};
    needed[root] = true;
    for (int i = root; i >= 0; i--)
        for (int j = 0; needed[i] && j < opcode_argument_count(expression->instructions[i].opcode); j++)
            needed[expression->instructions[i].arguments[j]] = true;

    uint8_t moved[COUNT_OF(expression->instructions)] = {0};
    Program *program = &step->program;
    program->count = step->operand_count = 0;
    for (int i = 0; i <= root; i++) {
        if (!needed[i]) continue;
        Instruction instruction = expression->instructions[i];
        if (program->count == PROGRAM_CAPACITY) return false;
        if (instruction.opcode == OP_OPERAND) {
            if (step->operand_count == PROGRAM_OPERAND_CAPACITY) return false;
            step->operands[step->operand_count] = expression->operands[instruction.integer];
            instruction.integer = step->operand_count++;
        }
        for (int j = 0; j < opcode_argument_count(instruction.opcode); j++)
            instruction.arguments[j] = moved[instruction.arguments[j]];
        moved[i] = (uint8_t)program->count;
        program->instructions[program->count++] = instruction;
    }
    if (program->count == 1 && program->instructions[0].opcode == OP_RESULT) program->count = 0;
    return true;
}

void step_simplify(const Compiler *compiler, Step *step) {
    Expression expression = {0};
    store_expression(&expression, add_program(compiler, &expression, step, NO_OPERAND, 0), step);
}

bool step_substitute(const Compiler *compiler, const Step *outer, int operand, const Step *inner, Step *result) {
    Expression expression = {0};
    int value = add_program(compiler, &expression, inner, NO_OPERAND, 0);
    return store_expression(&expression, add_program(compiler, &expression, outer, operand, value), result);
}

// Runs a model with one float input on a tensor of ones, and prints the start of its first output.
#include <anylane/anylane.h>
#include <stdio.h>
#include <stdlib.h>

static void check(anl_status status) {
    if (status == ANL_OK) return;
    fprintf(stderr, "%s\n", anl_error_message());
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments) {
    if (count != 2) {
        fputs("Usage: run_model MODEL\n", stderr);
        return 2;
    }
    anl_context *context;
    anl_model *model;
    anl_session *session;
    check(anl_context_create(NULL, &context)); // the best GPU, else the CPU
    check(anl_model_load(context, arguments[1], NULL, &model));
    check(anl_session_create(model, &session));

    // Create and bind the input once. An application would then map, fill and run for every frame.
    size_t index;
    check(anl_model_find_input(model, NULL, &index));
    anl_shape shape = anl_model_input(model, index)->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == ANL_UNKNOWN) shape.dims[axis] = 1;
    anl_tensor *input;
    check(anl_tensor_create(anl_model_context(model), ANL_FLOAT32, &shape, &input));
    check(anl_session_bind_input(session, index, input));

    void *elements;
    check(anl_tensor_map(input, ANL_WRITE, &elements));
    for (size_t i = 0; i < anl_tensor_bytes(input) / sizeof(float); i++) ((float *)elements)[i] = 1;
    check(anl_tensor_unmap(input));
    check(anl_session_run(session));

    anl_tensor *output = anl_session_output(session, 0);
    check(anl_tensor_map(output, ANL_READ, &elements));
    size_t floats = anl_tensor_dtype(output) == ANL_FLOAT32 ? anl_tensor_bytes(output) / sizeof(float) : 0;
    for (size_t i = 0; i < floats && i < 8; i++) printf("%g\n", ((const float *)elements)[i]);
    check(anl_tensor_unmap(output));

    anl_tensor_destroy(input);
    anl_session_destroy(session);
    anl_model_destroy(model);
    anl_context_destroy(context);
    return 0;
}

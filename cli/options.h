// The subcommands and their options. An option means the same wherever it is accepted.
#pragma once

#include <anylane/types.h>

typedef struct TextList {
    const char **items;
    size_t count;
} TextList;

// Zero means that the option was not given. A choice holds its place in the list, counted from 1.
typedef struct Options {
    const char *model;
    TextList sources; // the operands after the model

    const char *device, *output;
    int precision, threads;
    bool json, help;

    TextList inputs, shapes, tensors;
    bool raw;
    int runs;
    const char *trace, *weight;
    bool dot;
    float tolerance;

    const char *labels;
    int top, preset;
    float crop, mean[3], deviation[3];

    float score, iou;
    int limit, size, task, head;
    const char *yolo, *coco;

    int tile, overlap, memory;
    const char *albedo, *normal;
    bool low_range;
} Options;

typedef enum Operands { OPERANDS_NONE, OPERANDS_MODEL, OPERANDS_MODEL_AND_SOURCES } Operands;

struct Engine;
struct JobParts;

typedef struct Command {
    const char *name, *summary;
    Operands operands;
    const char *options; // those beyond the common ones, separated by spaces
    const char *output;  // what -o names, or NULL if it takes the place of stdout
    bool needs_output, needs_inputs;
    // One of these, by what is to be opened for it first.
    bool (*run)(const Options *options);
    bool (*run_engine)(const Options *options, struct Engine *engine);
    bool (*run_job)(const Options *options, const struct JobParts *parts);
} Command;

extern const Command devices_command, run_command, bench_command, profile_command, tune_command, inspect_command,
    verify_command, classify_command, detect_command, upscale_command, denoise_command;

// `arguments` starts at the subcommand's name. Says what is wrong when it fails.
bool options_parse(const Command *command, int count, char **arguments, Options *options);
void options_free(Options *options);
void options_print_help(const Command *command);

// From text such as "1x3x640x640".
bool shape_parse(const char *text, anl_shape *shape);

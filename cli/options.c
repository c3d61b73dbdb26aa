// The table of options, from which both parsing and help are made.
#include "options.h"
#include "array.h"
#include "report.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

typedef enum OptionKind { FLAG, TEXT, LIST, SHAPES, CHOICE, INTEGER, REAL, COLOUR } OptionKind;

typedef struct Option {
    const char *name;
    OptionKind kind;
    size_t offset;
    const char *value; // its name in the help; for a choice, the words
    const char *help;
    double minimum, maximum;
    char letter;
} Option;

#define AT(field) offsetof(Options, field)

static const Option table[] = {
    {"input", LIST, AT(inputs), "[NAME=]FILE", "an input from a .npy or raw .bin file", .letter = 'i'},
    {"shape", SHAPES, AT(shapes), "[NAME=]SHAPE", "an input's shape, such as 1x3x640x640"},
    {"tensor", LIST, AT(tensors), "NAME", "take this tensor instead of the declared outputs; may be repeated"},
    {"raw", FLAG, AT(raw), NULL, "write raw .bin files instead of .npy"},
    {"runs", INTEGER, AT(runs), "N", "how many runs to time (default: about a second's worth)", 1, 1e7},
    {"trace", TEXT, AT(trace), "FILE", "also write a trace that Perfetto opens"},
    {"weight", TEXT, AT(weight), "NAME", "print this constant instead, or with -o FILE.npy save it"},
    {"dot", FLAG, AT(dot), NULL, "print the graph for Graphviz instead"},
    {"tolerance", REAL, AT(tolerance), "ERROR", "relative L2 (default: 1e-4, or 1e-2 in half precision)", 1e-12, 1},

    {"labels", TEXT, AT(labels), "FILE", "class names, one a line (default: the model's own)"},
    {"top", INTEGER, AT(top), "N", "how many classes to list (default: 5)", 1, 1e6},
    {"preset", CHOICE, AT(preset), "imagenet|unit|signed", "how pixels are scaled (default: told from the model)"},
    {"mean", COLOUR, AT(mean), "R,G,B", "subtracted from pixels in 0..1; needs --std", -1e3, 1e3},
    {"std", COLOUR, AT(deviation), "R,G,B", "what pixels are then divided by", 1e-6, 1e3},
    {"crop", REAL, AT(crop), "FRACTION", "the share of the shorter side that is kept", 0.1, 1},

    {"score", REAL, AT(score), "SCORE", "keep detections that score above this (default: 0.25)", 1e-6, 1},
    {"iou", REAL, AT(iou), "IOU", "drop the weaker of two that overlap by more (default: 0.7)", 1e-6, 1},
    {"limit", INTEGER, AT(limit), "N", "detections a picture (default: 300)", 1, 1e6},
    {"size", INTEGER, AT(size), "PIXELS", "for a model that takes any size (default: its own, else 640)", 1, 16384},
    {"task", CHOICE, AT(task), "boxes|masks|keypoints|oriented", "default: told from the model"},
    {"head", CHOICE, AT(head), "v5|v8|end-to-end", "the output's layout (default: told from the model)"},
    {"yolo", TEXT, AT(yolo), "FOLDER", "also write a YOLO label file for each picture"},
    {"coco", TEXT, AT(coco), "FILE", "also write the results as COCO JSON"},

    {"albedo", TEXT, AT(albedo), "FILE", "the albedo picture, if the model takes one"},
    {"normal", TEXT, AT(normal), "FILE", "the normals, if the model takes them"},
    {"ldr", FLAG, AT(low_range), NULL, "float colour is within 0..1, and the model is for LDR"},
    {"memory", INTEGER, AT(memory), "MB", "tile to stay within this (default: a share of the device's memory)", 1, 1e6},
    {"tile", INTEGER, AT(tile), "PIXELS", "use tiles of this side instead, not counting their overlap", 1, 1e6},
    {"overlap", INTEGER, AT(overlap), "PIXELS", "context around a tile (default: as far as the model sees)", 1, 1e6},

    {"device", TEXT, AT(device), "DEVICE",
     "auto (default), gpu, cpu, high-performance, low-power, vulkan:N, part of a name, or a UUID", .letter = 'd'},
    {"precision", CHOICE, AT(precision), "fp16|fp32", "default: what the file declares"},
    {"threads", INTEGER, AT(threads), "N", "CPU threads (default: every core)", 1, 1024},
    {"json", FLAG, AT(json), NULL, "print results as JSON"},
    {"output", TEXT, AT(output), "PATH", "write the results to this file instead of stdout", .letter = 'o'},
    {"help", FLAG, AT(help), NULL, "show this help", .letter = 'h'},
};

static const char common_options[] = "device precision threads json output help";

// The place of `word` in a list separated by spaces or bars, counted from 1, or 0.
static int find_word(const char *list, const char *word) {
    for (int place = 1; list && *list; place++) {
        size_t length = strcspn(list, " |");
        if (length == strlen(word) && memcmp(list, word, length) == 0) return place;
        list += length + (list[length] != '\0');
    }
    return 0;
}

static bool command_accepts(const Command *command, const Option *option) {
    return find_word(common_options, option->name) || find_word(command->options, option->name);
}

static void list_append(TextList *list, const char *text) {
    const char **items = allocate(list->count + 1, sizeof *items);
    if (list->count) memcpy(items, list->items, list->count * sizeof *items);
    free(list->items);
    items[list->count++] = text;
    list->items = items;
}

// Reads a number in the option's range that ends at `terminator`, and moves past both.
static bool take_number(const Option *option, const char **text, char terminator, double *number) {
    char *end;
    *number = strtod(*text, &end);
    if (end == *text || *end != terminator || !(*number >= option->minimum && *number <= option->maximum)) return false;
    *text = end + 1;
    return option->kind != INTEGER || *number == (int)*number;
}

static bool store_numbers(const Option *option, const char *text, void *field) {
    int count = option->kind == COLOUR ? 3 : 1;
    const char *expected = option->kind == COLOUR ? "three numbers" : option->kind == REAL ? "a number" : "an integer";
    const char *rest = text;
    for (int index = 0; index < count; index++) {
        double number;
        if (!take_number(option, &rest, index + 1 < count ? ',' : '\0', &number))
            return FAIL("--%s takes %s from %.9g to %.9g, not \"%s\"", option->name, expected, option->minimum,
                        option->maximum, text);
        if (option->kind == INTEGER)
            *(int *)field = (int)number;
        else
            ((float *)field)[index] = (float)number;
    }
    return true;
}

bool shape_parse(const char *text, anl_shape *shape) {
    *shape = (anl_shape){0};
    for (const char *next = text; isdigit((unsigned char)*next) && shape->rank < ANL_MAX_RANK;) {
        char *end;
        shape->dims[shape->rank++] = strtoll(next, &end, 10);
        if (!*end && element_count(shape) >= 0) return true;
        next = end + (*end == 'x' || *end == ',');
    }
    return FAIL("\"%s\" is not a shape such as 1x3x640x640", text);
}

static bool store_value(const Option *option, const char *text, Options *options) {
    void *field = (char *)options + option->offset;
    if (option->kind != FLAG && !*text) return FAIL("--%s needs a value", option->name);
    switch (option->kind) {
    case FLAG: *(bool *)field = true; return true;
    case TEXT: *(const char **)field = text; return true;
    case LIST: list_append(field, text); return true;
    case SHAPES:
        list_append(field, text);
        return shape_parse(strchr(text, '=') ? strrchr(text, '=') + 1 : text, &(anl_shape){0});
    case CHOICE:
        *(int *)field = find_word(option->value, text);
        return *(int *)field || FAIL("--%s takes %s, not \"%s\"", option->name, option->value, text);
    default: return store_numbers(option, text, field);
    }
}

// What getopt_long returns for the option: its letter, or a number past all letters.
static int option_code(const Option *option) {
    return option->letter ? option->letter : 256 + (int)(option - table);
}

static bool parse_flags(const Command *command, int count, char **arguments, Options *options) {
    struct option names[COUNT_OF(table) + 1] = {0}, *name = names;
    char letters[2 * COUNT_OF(table) + 2] = ":", *letter = letters + 1;
    for (const Option *option = table; option < table + COUNT_OF(table); option++) {
        if (!command_accepts(command, option)) continue;
        *name++ = (struct option){option->name, option->kind != FLAG, NULL, option_code(option)};
        if (option->letter) *letter++ = option->letter;
        if (option->letter && option->kind != FLAG) *letter++ = ':';
    }
    for (int code; (code = getopt_long(count, arguments, letters, names, NULL)) != -1;) {
        if (code == ':') return FAIL("%s needs a value", arguments[optind - 1]);
        if (code == '?' && optopt && optopt < 256) return FAIL("%s has no option -%c", command->name, optopt);
        if (code == '?') return FAIL("%s has no option %s", command->name, arguments[optind - 1]);
        for (const Option *option = table; option < table + COUNT_OF(table); option++)
            if (option_code(option) == code && !store_value(option, optarg, options)) return false;
    }
    return true;
}

bool options_parse(const Command *command, int count, char **arguments, Options *options) {
    if (!parse_flags(command, count, arguments, options)) return false;
    if (options->help) return true;

    int next = optind;
    if (command->operands != OPERANDS_NONE) {
        if (next == count) return FAIL("%s needs a model", command->name);
        options->model = arguments[next++];
    }
    if (command->operands == OPERANDS_MODEL_AND_SOURCES) {
        if (next == count) return FAIL("%s needs a picture, a folder or a video after the model", command->name);
        options->sources = (TextList){(const char **)arguments + next, (size_t)(count - next)};
        // A file's URL is no stream: it must be protected and judged as the file is.
        for (; next < count; next++)
            if (strncmp(arguments[next], "file://", strlen("file://")) == 0) arguments[next] += strlen("file://");
    } else if (next < count) {
        return FAIL("%s does not expect \"%s\"", command->name, arguments[next]);
    }
    return options->output || !command->needs_output || FAIL("%s needs -o PATH", command->name);
}

void options_free(Options *options) {
    for (const Option *option = table; option < table + COUNT_OF(table); option++)
        if (option->kind == LIST || option->kind == SHAPES)
            free(((TextList *)((char *)options + option->offset))->items);
}

void options_print_help(const Command *command) {
    static const char *const operands[] = {"", " MODEL", " MODEL SOURCE..."};
    printf("Usage: anylane %s%s [OPTION...]\n%s.\n\n", command->name, operands[command->operands], command->summary);
    for (const Option *option = table; option < table + COUNT_OF(table); option++) {
        if (!command_accepts(command, option)) continue;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->value ? option->value : "");
        printf("%*s %s\n", width < 36 ? 36 - width : 0, "",
               option->letter == 'o' && command->output ? command->output : option->help);
    }
}

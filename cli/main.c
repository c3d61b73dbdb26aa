// The anylane command: finds the subcommand, and turns its outcome into an exit status.
#include "engine.h"
#include "job.h"
#include "report.h"
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const Command *const commands[] = {
    &devices_command, &run_command,      &bench_command,  &profile_command, &tune_command,    &inspect_command,
    &verify_command,  &classify_command, &detect_command, &upscale_command, &denoise_command,
};

static void print_overview(FILE *stream) {
    fputs("Usage: anylane COMMAND [ARGUMENT...]\nRuns neural networks on any GPU, and on the CPU.\n\n", stream);
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        fprintf(stream, "  %-10s%s\n", commands[index]->name, commands[index]->summary);
    fputs("\n'anylane COMMAND --help' lists a command's options; 'anylane --version' prints the version.\n", stream);
}

static bool open_and_run(const Command *command, const Options *options) {
    if (command->run_job) return job_use(options, command->run_job);
    if (!command->run_engine) return command->run(options);
    return engine_use(options, command->needs_inputs ? MISSING_INPUTS_FAIL : MISSING_INPUTS_ARE_RANDOM,
                      command->run_engine);
}

static bool execute(const Command *command, const Options *options) {
    if (options->model) file_protect(options->model);
    if (!options->output || command->output) return open_and_run(command, options);

    Output output;
    if (!output_open(&output, options->output)) return false;
    results_redirect(output.stream);
    bool succeeded = open_and_run(command, options);
    // Results are whole lines, so those for the good files of a folder are worth keeping.
    return output_close(&output, succeeded || ftell(output.stream) > 0) && succeeded;
}

static int run_subcommand(const Command *command, int count, char **arguments) {
    Options options = {0};
    int status = EXIT_SUCCESS;
    if (!options_parse(command, count, arguments, &options)) {
        note("Try 'anylane %s --help'.", command->name);
        status = EXIT_USAGE;
    } else if (options.help) {
        options_print_help(command);
    } else if (!execute(command, &options)) {
        status = EXIT_FAILURE;
    }
    options_free(&options);
    return status;
}

static int dispatch(int count, char **arguments) {
    const char *word = arguments[0];
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        if (strcmp(word, commands[index]->name) == 0) return run_subcommand(commands[index], count, arguments);

    if (strcmp(word, "--version") == 0) {
        print_line("anylane %s", anl_version());
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_overview(stdout);
    } else {
        note("anylane: there is no command \"%s\"; try 'anylane --help'", word);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

int main(int count, char **arguments) {
    terminal_prepare();
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    note("anylane: stdout: %s", strerror(errno));
    return EXIT_FAILURE;
}

// Runs a trial on a device, and judges what it did.
#pragma once

#include "kernels/reference.h"

#include <stdio.h>

typedef struct Expectation {
    Value *results, *stored; // before and after the step's program
    unsigned faults;
} Expectation;

enum { ACCURACY_CLASS_CAPACITY = 8 };

// The reference's answers for one trial, computed when first needed. Starts zeroed but for the trial.
typedef struct Judge {
    Trial *trial;
    Expectation expectations[ACCURACY_CLASS_CAPACITY];
    int64_t compared, exempt; // elements
    char verdict[512];        // what was wrong
} Judge;

// Whether the output buffer and the fault bits are right.
// Without `whole`, what the output view does not cover is not looked at.
bool judge_output(Judge *judge, const char *kernel, const void *buffer, bool whole, unsigned faults);
bool judge_reject(Judge *judge, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The step in full: parameters, views and program.
void print_trial(FILE *stream, const Trial *trial);

// For a form that backends are free to refuse.
enum { DECLINED = -1 };

int list_trial_kernels(Device *device, const Trial *trial, KernelName names[KERNEL_CANDIDATE_CAPACITY]);
// Runs one of the listed kernels several times, with buffers on the host and on the device.
bool check_kernel(Device *device, Judge *judge, int kernel, const char *name);
// Milliseconds for the step as one of several that depend on each other. NaN after a failure.
double time_kernel(Device *device, Trial *trial, int kernel);

// Chooses cases and kernels, runs them as cmocka tests, and reports.
#include "kernels/harness.h"

#include "base/thread_pool.h"
#include "kernels/execute.h"
#include "kernels/generate.h"

#include <cmocka.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Family {
    const char *name;
    Generator *generate;
    int cpu_cases, gpu_cases; // a GPU compiles a pipeline for almost every case
} Family;

static const Family FAMILIES[] = {
    {"map-copy", generate_copy, 150, 16},
    {"map-float", generate_float_opcode, 54, 27},
    {"map-typed", generate_typed_opcode, 247, 38},
    {"map-convert", generate_conversion, 169, 26},
    {"map-program", generate_map, 150, 18},
    {"reduce", generate_reduce, 100, 14},
    {"scan", generate_scan, 30, 6},
    {"normalize", generate_normalize, 60, 12},
    {"convolve", generate_convolve, 104, 26},
    {"upsampled", generate_upsampled, 24, 6},
    {"shuffled", generate_shuffled, 24, 5},
    {"chain", generate_chain, 50, 5},
    {"matmul", generate_matmul, 70, 10},
    {"overflow", generate_overflow, 12, 8},
    {"attend", generate_attend, 30, 6},
    {"pool", generate_pool, 60, 10},
    {"resample", generate_resample, 40, 5},
    {"correlate", generate_correlate, 52, 6},
    {"covary", generate_covary, 24, 4},
    {"gather", generate_gather, 40, 6},
    {"scatter", generate_scatter, 40, 10},
    {"sort", generate_sort, 20, 6},
    {"suppress", generate_suppress, 20, 4},
    {"compact", generate_compact, 20, 4},
};

static const char USAGE[] =
    "Checks kernels against a plain reference.\n"
    "  --device TEXT    the device whose id or name has TEXT; by default the first\n"
    "  --variant NAME   only this set of device features\n"
    "  --only TEXT      only the families of cases that start with TEXT, such as convolve or map\n"
    "  --kernel TEXT    only the kernels whose names have TEXT\n"
    "  --seed N         the first case; by default each variant has its own\n"
    "  --cases N        cases for each family, each with every kernel that is offered\n"
    "  --visits N       instead of every kernel: the default one, and each other in N cases; a GPU's default is 1 or "
    "2\n"
    "  --scale N        cases about N times as large\n"
    "  --jobs N         cases at a time\n"
    "  --bound          no working buffers, and so no map steps around the one that is checked\n"
    "  --verbose        describe each case\n"
    "  --bench STEP     check and time every kernel for a step; may be repeated\n"
    "  --half           the timed steps use half storage and arithmetic\n"
    "A STEP is one of:";

enum { BENCH_CAPACITY = 64, NAME_CAPACITY = 16384, REPORT_LIMIT = 4, VARIANT_SEEDS = 1000 };

// cmocka's tests take no arguments, so the program's state is here.
static struct {
    const char *device, *variant, *only, *kernel, *benches[BENCH_CAPACITY];
    int seed, cases, visits, scale, jobs, bound, verbose, half, bench_count;
} options = {.device = "", .only = "", .kernel = "", .seed = -1, .scale = 1};

static struct {
    const Variant *variant;
    Device *device;
    TrialOptions trial_options;
    ThreadPool *pool;
    // How many cases each kernel was chosen for.
    KernelName names[NAME_CAPACITY];
    int visits[NAME_CAPACITY], name_count;
} bench;

static _Thread_local char running[256];

static void report_crash(int number) {
    if (write(STDERR_FILENO, running, strlen(running)) < 0) _exit(EXIT_FAILURE);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

// One case with some of its kernels.
typedef struct Job {
    uint64_t seed;
    uint64_t kernels; // a bit for each
} Job;

typedef struct Campaign {
    const Family *family;
    Job *jobs;
    size_t job_count;

    atomic_llong runs, failures, compared, exempt;
} Campaign;

static int generate(const Family *family, uint64_t seed, Trial *trial, KernelName *names) {
    trial_begin(trial, &bench.trial_options, family->name, seed);
    family->generate(trial);
    return list_trial_kernels(bench.device, trial, names);
}

static int *visits_of(const KernelName *name) {
    int index = 0;
    while (index < bench.name_count && strcmp(bench.names[index].text, name->text) != 0) index++;
    assert_true(index < NAME_CAPACITY);
    if (index == bench.name_count) bench.names[bench.name_count++] = *name;
    return &bench.visits[index];
}

// How many cases each kernel has to run in, besides the default kernel in all. 0 means every kernel in every case.
static int visit_quota(void) {
    if (options.visits) return options.visits;
    if (options.cases || bench.device->info.kind == ANL_DEVICE_CPU) return 0;
    return bench.device->info.kind == ANL_DEVICE_SOFTWARE_GPU ? 1 : 2;
}

// With a quota of visits, more cases are searched for the kernels that the first ones left short. A case takes only a
// few of those, so that each kernel meets other shapes.
static void choose_jobs(Campaign *campaign) {
    enum { SEARCH_FACTOR = 8, EXTRA_KERNELS = 3 };
    int usual = bench.device->info.kind == ANL_DEVICE_CPU ? campaign->family->cpu_cases : campaign->family->gpu_cases;
    int cases = options.cases ? options.cases : (int)divide_up(usual * bench.variant->percent, 100);
    const char *swept = options.visits ? "" : bench.variant->swept;
    int quota = visit_quota(), searched = quota && swept ? SEARCH_FACTOR * (int)larger(cases, usual) : cases;
    campaign->jobs = ALLOCATE(Job, (size_t)searched);
    assert_non_null(campaign->jobs);
    for (int i = 0, declined = 0; i < searched && declined < SEARCH_FACTOR * larger(cases, usual);) {
        Job job = {.seed = (uint64_t)options.seed + (uint64_t)(i + declined)};
        Trial trial;
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        int count = generate(campaign->family, job.seed, &trial, names);
        if (count == 0) print_trial(stderr, &trial);
        trial_end(&trial);
        if (count == 0) fail_msg("no kernel is offered for seed %" PRIu64, job.seed);
        for (int kernel = 0, extras = i < searched / 2 ? EXTRA_KERNELS : count; kernel < count; kernel++) {
            if (!strstr(names[kernel].text, options.kernel)) continue;
            bool always = quota == 0 || (kernel == 0 && i < cases);
            if (!always && !(swept && strstr(names[kernel].text, swept))) continue;
            int *visits = visits_of(&names[kernel]);
            if (!always && (*visits >= quota || extras-- <= 0)) continue;
            job.kernels |= (uint64_t)1 << kernel;
            ++*visits;
        }
        if (job.kernels) campaign->jobs[campaign->job_count++] = job;
        ++*(count == DECLINED ? &declined : &i);
    }
}

static void run_job(void *argument, size_t index, int worker) {
    (void)worker;
    Campaign *campaign = argument;
    const Job *job = &campaign->jobs[index];
    Trial trial;
    KernelName names[KERNEL_CANDIDATE_CAPACITY];
    int count = generate(campaign->family, job->seed, &trial, names);
    Judge judge = {.trial = &trial};
    for (int kernel = 0; kernel < count; kernel++) {
        if (!(job->kernels >> kernel & 1)) continue;
        (void)snprintf(running, sizeof running,
                       "--variant %s --only %s --seed %" PRIu64 " --cases 1 --scale %d%s --kernel '%.63s'\n",
                       bench.variant->name, campaign->family->name, job->seed, options.scale,
                       options.bound ? " --bound" : "", names[kernel].text);
        if (options.verbose) {
            (void)fputs(running, stderr);
            print_trial(stderr, &trial);
        }
        campaign->runs++;
        if (check_kernel(bench.device, &judge, kernel, names[kernel].text)) continue;
        bool in_full = campaign->failures++ < REPORT_LIMIT;
        flockfile(stderr);
        (void)fprintf(stderr, "FAILED %s    %s\n", running, judge.verdict);
        if (in_full) print_trial(stderr, &trial);
        funlockfile(stderr);
    }
    campaign->compared += judge.compared;
    campaign->exempt += judge.exempt;
    trial_end(&trial);
}

static void check_family(void **state) {
    Campaign campaign = {.family = *state};
    const Abilities *abilities = &bench.device->abilities;
    if (campaign.family->generate == generate_attend && !abilities->attend) skip();
    if (campaign.family->generate == generate_overflow && !abilities->half) skip();
    if (campaign.family->generate == generate_shuffled && !abilities->shuffled_store) skip();
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(crashes); i++) (void)signal(crashes[i], report_crash);

    // Software compiles so slowly that a kernel's visit in one family has to count for the others.
    if (bench.device->info.kind != ANL_DEVICE_SOFTWARE_GPU || options.visits || options.cases) {
        memset(bench.visits, 0, sizeof bench.visits);
        bench.name_count = 0;
    }
    int known = bench.name_count;
    double start = clock_milliseconds();
    choose_jobs(&campaign);
    thread_pool_run(bench.pool, campaign.job_count, run_job, &campaign);
    memory_free(campaign.jobs);
    print_message("             %zu cases, %lld runs, %d new kernels, %lld elements compared, %.1f s\n",
                  campaign.job_count, (long long)campaign.runs, bench.name_count - known, (long long)campaign.compared,
                  (clock_milliseconds() - start) / 1000);
    for (int i = known; i < bench.name_count; i++)
        if (options.verbose || !bench.visits[i])
            print_message("             %s ran in %d cases\n", bench.names[i].text, bench.visits[i]);
    assert_int_equal(campaign.failures, 0);
    if (campaign.runs == 0) skip();
    // A reference that promises little checks little.
    if (campaign.job_count >= 10 && options.scale == 1) assert_true(campaign.compared > 2 * campaign.exempt);
}

static int run_families(void) {
    struct CMUnitTest tests[COUNT_OF(FAMILIES)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (strncmp(FAMILIES[i].name, options.only, strlen(options.only)) == 0)
            tests[count++] = (struct CMUnitTest){FAMILIES[i].name, check_family, .initial_state = (void *)&FAMILIES[i]};
    // The CPU's own threads are under test, and a second caller would find them busy.
    int jobs = options.jobs ? options.jobs : bench.device->info.kind == ANL_DEVICE_CPU ? 1 : 0;
    if (count == 0 || thread_pool_create(jobs, &bench.pool) != ANL_OK) return fputs("nothing to run\n", stderr), 1;
    int failures = _cmocka_run_group_tests(bench.variant->name, tests, count, NULL, NULL);
    thread_pool_destroy(bench.pool);
    return failures;
}

static int run_bench(const char *description) {
    Trial trial;
    trial_begin(&trial, &bench.trial_options, "bench", 0);
    KernelName names[KERNEL_CANDIDATE_CAPACITY];
    bool valid = generate_described(&trial, description, options.half && bench.device->abilities.half);
    int count = valid ? list_trial_kernels(bench.device, &trial, names) : 0, failures = !valid;
    printf("%s%s\n", description, valid ? "" : " is not a step that this device runs");
    Judge judge = {.trial = &trial};
    for (int kernel = 0; kernel < count; kernel++) {
        if (!strstr(names[kernel].text, options.kernel)) continue;
        bool passed = check_kernel(bench.device, &judge, kernel, names[kernel].text);
        double milliseconds = passed ? time_kernel(bench.device, &trial, kernel) : NAN;
        printf("  %-44s %10.1f us %10.1f GFLOP/s %s\n", names[kernel].text, 1e3 * milliseconds,
               (double)step_operations(&trial.step) / milliseconds / 1e6, passed ? "" : judge.verdict);
        failures += !passed;
    }
    trial_end(&trial);
    return failures;
}

static int run_variant(const Backend *backend, const Variant *variant, size_t number) {
    if (options.seed < 0) options.seed = (int)number * VARIANT_SEEDS;
    if (variant->disable) setenv("ANYLANE_DISABLE", variant->disable, 1);
    setenv("GALLIVM_PERF", "nopt", 0); // lavapipe then compiles a third faster.
    if (variant->vector_width) setenv("LP_NATIVE_VECTOR_WIDTH", variant->vector_width, 1);
    anl_device_info devices[8];
    size_t count = (size_t)smaller((int64_t)backend->list_devices(devices, COUNT_OF(devices)), COUNT_OF(devices)),
           index = 0;
    while (index < count && !strstr(devices[index].id, options.device) && !strstr(devices[index].name, options.device))
        index++;
    if (index == count) return fprintf(stderr, "no such device: %s\n", count ? options.device : anl_error_message()), 1;
    const anl_device_info *info = &devices[index];
    if ((variant->arithmetic && strcmp(variant->arithmetic, info->arithmetic) != 0) ||
        (variant->vector_width && info->kind != ANL_DEVICE_SOFTWARE_GPU)) {
        printf("[  SKIPPED ] %s, which %s does not have\n", variant->name, info->name);
        return 0;
    }
    // Three threads share work out unevenly.
    DeviceOptions device_options = {.index = index, .threads = options.bench_count ? options.jobs : 3};
    if (backend->open(&device_options, &bench.device) != ANL_OK) return fprintf(stderr, "%s\n", anl_error_message()), 1;
    printf("%s on %s (%s)\n", variant->name, info->name, info->arithmetic);
    bench.variant = variant;
    bench.trial_options = (TrialOptions){bench.device->abilities, options.scale, options.bound};
    int failures = options.bench_count ? 0 : run_families();
    for (int i = 0; i < options.bench_count; i++) failures += run_bench(options.benches[i]);
    backend->close(bench.device);
    return failures;
}

static bool parse_options(int argc, char **argv) {
    const char **texts[] = {&options.device, &options.variant, &options.only, &options.kernel};
    int *numbers[] = {&options.seed, &options.cases, &options.visits, &options.scale, &options.jobs};
    const struct option table[] = {
        {"device", 1, NULL, 't'},
        {"variant", 1, NULL, 't'},
        {"only", 1, NULL, 't'},
        {"kernel", 1, NULL, 't'},
        {"seed", 1, NULL, 'n'},
        {"cases", 1, NULL, 'n'},
        {"visits", 1, NULL, 'n'},
        {"scale", 1, NULL, 'n'},
        {"jobs", 1, NULL, 'n'},
        {"bound", 0, &options.bound, 1},
        {"verbose", 0, &options.verbose, 1},
        {"half", 0, &options.half, 1},
        {"bench", 1, NULL, 'b'},
        {"help", 0, NULL, '?'},
        {0},
    };
    for (int kind, index; (kind = getopt_long(argc, argv, "", table, &index)) != -1;) {
        if (kind == 't')
            *texts[index] = optarg;
        else if (kind == 'n')
            *numbers[(size_t)index - COUNT_OF(texts)] = (int)larger(strtol(optarg, NULL, 10), 0);
        else if (kind == 'b' && options.bench_count < BENCH_CAPACITY)
            options.benches[options.bench_count++] = optarg;
        else if (kind != 0)
            return false;
    }
    return optind == argc && options.scale > 0;
}

// A driver reads its environment once, so each variant has a process of its own.
static bool passes_in_own_process(const Backend *backend, const Variant *variants, size_t index, int argc,
                                  char **argv) {
#ifdef _WIN32
    (void)backend;
    const char **arguments = test_calloc((size_t)argc + 3, sizeof *arguments);
    memcpy(arguments, argv, (size_t)argc * sizeof *arguments);
    arguments[argc] = "--variant";
    arguments[argc + 1] = variants[index].name;
    bool passed = _spawnv(_P_WAIT, argv[0], arguments) == 0;
    test_free(arguments);
    return passed;
#else
    (void)argc, (void)argv;
    pid_t child = fork();
    if (child == 0) exit(run_variant(backend, &variants[index], index) != 0);
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
#endif
}

int harness_main(const Backend *backend, const Variant *variants, size_t variant_count, int argc, char **argv) {
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    if (!parse_options(argc, argv)) return fprintf(stderr, "%s\n%s\n", USAGE, DESCRIPTION_HELP), 2;
    // Timings are of the device as it is, unless a variant is named.
    if (options.bench_count && !options.variant) return run_variant(backend, &(Variant){"timing"}, 0) != 0;
    int failures = 0;
    for (size_t i = 0; i < variant_count; i++) {
        if (options.variant && strcmp(options.variant, variants[i].name) == 0)
            return run_variant(backend, &variants[i], i) != 0;
        if (options.variant) continue;
        if (passes_in_own_process(backend, variants, i, argc, argv)) continue;
        printf("[  FAILED  ] variant %s\n", variants[i].name);
        failures++;
    }
    if (!options.variant) return failures != 0;
    for (size_t i = 0; i < variant_count; i++)
        (void)fprintf(stderr, "%s %s", i ? "," : "The variants are", variants[i].name);
    return fputs(".\n", stderr), 2;
}

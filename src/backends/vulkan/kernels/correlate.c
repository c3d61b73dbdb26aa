// Correlate: tiles of shaders/correlate.comp over segments of the pixels, and then the sum of the segments.
#include "plan/correlate.h"
#include "backends/vulkan/kernels/geometry.h"

#include "base/error.h"
#include "shaders.h"

#include <stdio.h>

enum { GROUP_SIZE = 128, QUAD = 4, TILE_CAPACITY = 4, ID_UNROLLED_PIXELS = 19 };

// One build of the shader on one device.
typedef struct Method {
    const char *name;
    const Shader *shader;
    int worker_size;                        // in invocations
    int cell[3];                            // rows, columns, depth
    int step_pixels, padding, quad_bytes;   // of what is staged
    double products_per_cycle, cell_cycles; // for a compute unit; the latter to load one side of a cell of each worker
} Method;

// Pairs are rows first.
typedef struct Tile {
    int workers[2], cells[2];
    int64_t size[2], count[2], tap_quads;
    double cycles; // for each pixel, roughly
} Tile;

typedef struct Tiles {
    int count;
    Tile items[TILE_CAPACITY + 1];
} Tiles;

static Method choose_method(const Launch *launch) {
    const GpuTraits *traits = launch->traits;
    int rows = (int)traits->matrix_m, columns = (int)traits->matrix_n, depth = (int)traits->matrix_k;
    Method matrix = {
        "matrix", &shader_correlate_matrix, (int)traits->subgroup_size, {rows, columns, depth}, 32, 2, 8, 1024, 1};
    bool has_matrices = traits->half_arithmetic && traits->half_storage && traits->subgroup_size_control && rows > 0 &&
                        rows % 8 == 0 && columns % 8 == 0 && larger(rows, columns) <= 32 &&
                        matrix.step_pixels % depth == 0 && traits->subgroup_size >= 8 &&
                        traits->full_subgroups_limit >= GROUP_SIZE;
    if (launch->step->half_arithmetic && has_matrices) return matrix;
    return (Method){"float", &shader_correlate_float, 1, {QUAD, QUAD, 1}, 16, 1, 16, 128, 6};
}

// False if it would take too many registers or too much shared memory.
static bool measure_tile(const Launch *launch, const Method *method, Tile *tile) {
    enum { MOST_SUMS = 80, MOST_STAGED = 256, STAGED_PER_CYCLE = 10 };
    const Step *step = launch->step;
    const int64_t *weights = step->output.shape.dims;
    for (int i = 0; i < 2; i++) tile->size[i] = (int64_t)tile->workers[i] * tile->cells[i] * method->cell[i];
    int64_t sums = tile->size[0] * tile->size[1], staged = tile->size[0] + tile->size[1];
    int64_t shared_bytes = (staged / QUAD + 2 * (int64_t)method->padding) * method->step_pixels * method->quad_bytes;
    if (sums > MOST_SUMS * GROUP_SIZE || staged > MOST_STAGED || shared_bytes > launch->traits->shared_bytes_limit)
        return false;
    tile->tap_quads = divide_up(correlate_bundle_channels(step, tile->size[0], QUAD), QUAD);
    tile->count[0] = divide_up(weights[0], tile->size[0]);
    tile->count[1] = divide_up(weights[2] * weights[3] * tile->tap_quads * QUAD, tile->size[1]);
    tile->cycles = (double)tile->count[0] * (double)tile->count[1] *
                   ((double)sums / method->products_per_cycle + (double)staged / STAGED_PER_CYCLE +
                    (tile->cells[0] + tile->cells[1]) * method->cell_cycles);
    return true;
}

// The best first.
static Tiles find_tiles(const Launch *launch, const Method *method) {
    // A software driver takes seconds to compile a large tile.
    int most_cells = launch->traits->is_software ? 2 : 5;
    Tiles tiles = {0};
    int workers = GROUP_SIZE / method->worker_size;
    for (int row_workers = 1; row_workers <= workers; row_workers *= 2) {
        for (int cells = 0; cells < most_cells * most_cells; cells++) {
            Tile tile = {{row_workers, workers / row_workers}, {1 + cells / most_cells, 1 + cells % most_cells}};
            if (!measure_tile(launch, method, &tile)) continue;
            int place = tiles.count;
            for (; place > 0 && tiles.items[place - 1].cycles > tile.cycles; place--)
                tiles.items[place] = tiles.items[place - 1];
            tiles.items[place] = tile;
            tiles.count = (int)smaller(tiles.count + 1, TILE_CAPACITY);
        }
    }
    return tiles;
}

static int list_tiles(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Method method = choose_method(launch);
    Tiles tiles = find_tiles(launch, &method);
    for (int i = 0; i < tiles.count; i++) {
        const Tile *tile = &tiles.items[i];
        (void)snprintf(names[i].text, sizeof names[i].text, "correlate %s %dx%d workers %dx%d", method.name,
                       tile->cells[0], tile->cells[1], tile->workers[0], tile->workers[1]);
    }
    return tiles.count;
}

// The pixels of all the images, cut up so that the device is kept busy.
typedef struct Segments {
    int64_t pixel_count, length, count, padded[2];
    Location partials;
} Segments;

static anl_status segments_create(Launch *launch, const Method *method, const Tile *tile, Segments *segments) {
    // The longest bounds rounding errors, as far as the partial sums have room.
    enum { SHORTEST = 256, LONGEST = 8192, PARTIAL_LIMIT = 1 << 24, MOST_SEGMENTS = 65535 };
    const anl_shape *shape = &launch->step->inputs[1].shape;
    *segments = (Segments){shape_count(shape) / shape->dims[1],
                           .padded = {tile->count[0] * tile->size[0], tile->count[1] * tile->size[1]}};
    int64_t sums = segments->padded[0] * segments->padded[1];
    if (sums > INT32_MAX / (int64_t)sizeof(float)) return FAIL(ANL_ERROR_UNSUPPORTED, "too many weights for this GPU");
    int64_t wanted = larger(busy_invocation_count(launch) / (2 * GROUP_SIZE * tile->count[0] * tile->count[1]),
                            divide_up(segments->pixel_count, LONGEST));
    wanted = smaller(wanted, smaller(divide_up(PARTIAL_LIMIT, sums), MOST_SEGMENTS));
    segments->length = round_up(larger(divide_up(segments->pixel_count, wanted), SHORTEST), method->step_pixels);
    segments->count = divide_up(segments->pixel_count, segments->length);
    return launch_scratch(launch, segments->count * sums * (int64_t)sizeof(float), &segments->partials);
}

static anl_status launch_products(Launch *launch, const Method *method, const Tile *tile, const Segments *segments) {
    const Step *step = launch->step;
    const View *image = &step->inputs[0], *gradient = &step->inputs[1];
    const Window *window = &step->parameters.window;
    const int64_t *weights = step->output.shape.dims;
    Dispatch dispatch = {
        method->shader,
        {method->cell[0], method->cell[1], method->cell[2], method->step_pixels, method->padding, tile->workers[0],
         tile->workers[1], tile->cells[0], tile->cells[1], view_format(launch, image, 1),
         view_format(launch, gradient, 1), window->size[0], window->size[1], window->stride[0], window->stride[1],
         window->dilation[0], window->dilation[1], window->pad[0], window->pad[1]},
        .subgroup_size = method->worker_size > 1 ? method->worker_size : 0,
        .group_count = {(uint32_t)tile->count[1], (uint32_t)tile->count[0], (uint32_t)segments->count},
    };
    dispatch.constants[ID_UNROLLED_PIXELS] = launch->traits->is_software ? method->cell[2] : method->step_pixels;
    TRY(dispatch_add_view(&dispatch, launch, image));
    TRY(dispatch_add_view(&dispatch, launch, gradient));
    dispatch_add_location(&dispatch, segments->partials);
    dispatch_add_words(&dispatch, &image->shape.dims[2], 2);
    dispatch_add_words(&dispatch, image->strides, 4);
    dispatch_add_words(&dispatch, gradient->strides, 4);
    dispatch_add_words(&dispatch, &gradient->shape.dims[2], 2);
    int64_t sizes[] = {
        image->shape.dims[1],  weights[0],      weights[1], weights[0] / step->parameters.groups, tile->tap_quads,
        segments->pixel_count, segments->length};
    dispatch_add_words(&dispatch, sizes, COUNT_OF(sizes));
    dispatch_add_words(&dispatch, segments->padded, 2);
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_total(Launch *launch, const Tile *tile, const Segments *segments) {
    enum { SHARE = 8, WEIGHTS_SIDE_BY_SIDE = 8 };
    const Step *step = launch->step;
    const anl_shape *shape = &step->output.shape;
    Dispatch dispatch = {&shader_correlate_total, {[3] = step->half_arithmetic}, .phase = 1};
    Teams teams = teams_choose(launch, shape_count(shape), segments->count, SHARE, true);
    teams.team_size = (int)smaller(teams.team_size, teams.group_size / WEIGHTS_SIDE_BY_SIDE);
    dispatch_set_teams(&dispatch, launch, teams, shape_count(shape));
    TRY(dispatch_add_target(&dispatch, launch, &step->output));
    dispatch_add_location(&dispatch, segments->partials);
    dispatch_add_words(&dispatch, shape->dims, 4);
    dispatch_add_words(&dispatch, step->output.strides, 4);
    dispatch_add_words(&dispatch, (int64_t[]){shape->dims[0] / step->parameters.groups, tile->size[0], tile->tap_quads},
                       3);
    dispatch_add_words(&dispatch, segments->padded, 2);
    dispatch_add_word(&dispatch, segments->count);
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_correlate(Launch *launch, int kernel) {
    Method method = choose_method(launch);
    Tiles tiles = find_tiles(launch, &method);
    Segments segments;
    TRY(segments_create(launch, &method, &tiles.items[kernel], &segments));
    TRY(launch_products(launch, &method, &tiles.items[kernel], &segments));
    return launch_total(launch, &tiles.items[kernel], &segments);
}

const KernelFamily correlate_family = {list_tiles, launch_correlate};

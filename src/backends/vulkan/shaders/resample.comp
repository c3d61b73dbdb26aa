// Separable weighted sums of pixels, by tables for rows and columns.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 12) const int ROW_TAPS = 1;
layout(constant_id = 13) const int COLUMN_TAPS = 1;
layout(constant_id = 14) const bool ROW_WEIGHTS_ARE_HALF = false;
layout(constant_id = 15) const bool COLUMN_WEIGHTS_ARE_HALF = false;

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address source, rows, row_weights, columns, column_weights;
    int batch, channels, target_height, target_width, source_strides[3], target_strides[3];
} push;

#include "image.glsl"

void main() {
    Place place;
    if (!find_place(invocation_index(), place)) return;
    Operands operands = epilogue_load(place);
    vec4 total = vec4(0);
    for (int i = 0; i < ROW_TAPS; i++) {
        int row_tap = place.at.z * ROW_TAPS + i;
        vec4 row_total = vec4(0);
        for (int j = 0; j < COLUMN_TAPS; j++) {
            int column_tap = place.at.w * COLUMN_TAPS + j;
            ivec2 pixel = ivec2(Words(push.rows).at[row_tap], Words(push.columns).at[column_tap]);
            row_total += source_load(place, pixel) * load1(push.column_weights, COLUMN_WEIGHTS_ARE_HALF, column_tap);
        }
        total += row_total * load1(push.row_weights, ROW_WEIGHTS_ARE_HALF, row_tap);
    }
    epilogue_store(place, program_run(total, operands));
    overflow_report();
}

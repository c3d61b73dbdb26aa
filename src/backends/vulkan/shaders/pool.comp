#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
layout(local_size_x_id = 0) in;
layout(push_constant, std430) uniform Push { PROGRAM_FIELDS; Address source; } push;
#include "epilogue.glsl"
#include "grid.glsl"
void main() { Place place = Place(ivec4(invocation_index()), ivec4(1), 4); epilogue_store(place, program_run(load4(push.source, true, 0), epilogue_load(place))); overflow_report(); }

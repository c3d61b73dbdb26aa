// Reports which element of a cooperative matrix each lane of one subgroup holds, which Vulkan leaves to the driver.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int SIDE = 16;

// As GpuTraits.matrix_layout.
const int LANE_CAPACITY = 64, ELEMENT_CAPACITY = 16;
layout(buffer_reference, std430) writeonly buffer Report {
    int places[3][LANE_CAPACITY][ELEMENT_CAPACITY];
};
layout(push_constant) uniform Arguments {
    Report report;
};

shared float16_t half_places[SIDE * SIDE];
shared float float_places[SIDE * SIDE];

#define REPORT(use, type, matrix_use, source)                                                 \
    {                                                                                         \
        coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, matrix_use> matrix;                       \
        coopMatLoad(matrix, source, 0, SIDE, gl_CooperativeMatrixLayoutRowMajor);             \
        for (int i = 0; i < ELEMENT_CAPACITY; i++) report.places[use][lane][i] = -1;          \
        for (int i = 0; i < min(matrix.length(), ELEMENT_CAPACITY); i++)                      \
            report.places[use][lane][i] = int(matrix[i]);                                     \
    }

void main() {
    uint lane = gl_SubgroupInvocationID;
    for (uint i = lane; i < SIDE * SIDE; i += gl_WorkGroupSize.x) {
        half_places[i] = float16_t(i);
        float_places[i] = float(i);
    }
    barrier();
    REPORT(0, float16_t, gl_MatrixUseA, half_places)
    REPORT(1, float16_t, gl_MatrixUseB, half_places)
    REPORT(2, float, gl_MatrixUseAccumulator, float_places)
}

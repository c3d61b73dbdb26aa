// A ball in noisy light. It writes planes of display colour, and of albedo and normals if there is room.
#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 16, local_size_y = 8) in;
layout(buffer_reference, std430, buffer_reference_align = 4) writeonly buffer Planes { float at[]; };

layout(push_constant) uniform Frame {
    Planes planes;
    uint width, height, channels;
    uint seed; // 0 for no noise
} frame;

float random(uint number) {
    for (int round = 0; round < 2; round++) number = (number ^ number >> 16) * 0x45d9f3bu;
    return float(number >> 8) / float(1 << 24);
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (pixel.x >= frame.width || pixel.y >= frame.height) return;
    vec2 place = (vec2(pixel) - 0.5 * vec2(frame.width, frame.height)) / (0.4 * frame.height);
    bool is_ball = dot(place, place) < 1;
    vec3 normal = is_ball ? vec3(place, sqrt(1 - dot(place, place))) : vec3(0, 0, 1);
    vec3 albedo = is_ball ? vec3(0.7, 0.3, 0.2) : vec3(0.4, 0.5, 0.6);
    float light = 0.3 + 0.7 * max(dot(normal, normalize(vec3(-1, -1, 2))), 0);

    uint index = pixel.y * frame.width + pixel.x, area = frame.width * frame.height;
    if (frame.seed != 0) light *= 0.4 + 1.2 * random(frame.seed * area + index);
    vec3 features[] = {pow(albedo * light, vec3(1 / 2.2)), albedo, 0.5 + 0.5 * normal};
    for (uint channel = 0; channel < frame.channels; channel++)
        frame.planes.at[channel * area + index] = features[channel / 3][channel % 3];
}

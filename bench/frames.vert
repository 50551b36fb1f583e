#version 450
// A triangle of about 300 pixels, at the place that the draw call gives.
layout(push_constant) uniform Draw { vec2 at; };

void main() { gl_Position = vec4(at + 0.1 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1), 0, 1); }

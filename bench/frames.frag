#version 450
layout(location = 0) out vec4 colour;

void main() { colour = vec4(fract(gl_FragCoord.xy / 32), 0, 1); }

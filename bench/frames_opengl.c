/* Frames in OpenGL. Each draw call has its own uniform and binds one of two textures. */
#define GL_GLEXT_PROTOTYPES
#include "frames.h"
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>

static const char *sources[] = {
    "#version 330\nuniform vec2 at;"
    "void main() { gl_Position = vec4(at + 0.1 * vec2(gl_VertexID & 1, gl_VertexID >> 1), 0, 1); }",
    "#version 330\nuniform sampler2D tile; out vec4 colour;"
    "void main() { colour = texelFetch(tile, ivec2(gl_FragCoord.xy) & 31, 0); }",
};
static GLuint textures[2];
static GLint at;

static void frame(void) {
    glClear(GL_COLOR_BUFFER_BIT);
    for (int draw = 0; draw < DRAWS; draw++) {
        glBindTexture(GL_TEXTURE_2D, textures[draw % 2]);
        glUniform2f(at, x_of(draw), y_of(draw));
        glDrawArrays(GL_TRIANGLES, 0, 3);
    }
    glFinish();
}

int main(int argc, char **argv) {
    EGLDeviceEXT card;
    REQUIRE(argc == 2 && ((PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT"))(1, &card, &(EGLint){0}));
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, card, NULL);
    REQUIRE(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
    REQUIRE(eglMakeCurrent(display, NULL, NULL, eglCreateContext(display, NULL, NULL, NULL)));

    GLuint program = glCreateProgram(), target, framebuffer, vertices;
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &sources[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    glUseProgram(program);
    at = glGetUniformLocation(program, "at");
    glGenTextures(2, textures);
    for (int index = 0; index < 2; index++) {
        glBindTexture(GL_TEXTURE_2D, textures[index]);
        glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 32, 32);
    }
    glGenRenderbuffers(1, &target);
    glBindRenderbuffer(GL_RENDERBUFFER, target);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, SIDE, SIDE);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, target);
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    glViewport(0, 0, SIDE, SIDE);
    time_frames(atoi(argv[1]), frame);
    REQUIRE(glGetError() == GL_NO_ERROR);
}

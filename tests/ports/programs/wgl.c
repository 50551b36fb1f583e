// OpenGL through WGL, in a second context that shares the first one's objects. Usage: wgl keep|tidy PASSES
#include <windows.h>

#include <GL/gl.h>
#include <GL/glext.h>
#include <stdio.h>

#define REQUIRE(condition) do { if (!(condition)) exit((fprintf(stderr, "line %d failed\n", __LINE__), 70)); } while (0)
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define FIND(type, name) ((type)(void *)wglGetProcAddress(#name))

// The loader exports these functions.
FRAME GLuint upload_texture(void) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 128, 128, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glBindTexture(GL_TEXTURE_2D, 0);
    return texture;
}

// These have to be asked for.
FRAME GLuint upload_buffer(void) {
    GLuint buffer;
    FIND(PFNGLGENBUFFERSPROC, glGenBuffers)(1, &buffer);
    FIND(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_ARRAY_BUFFER, buffer);
    FIND(PFNGLBUFFERDATAPROC, glBufferData)(GL_ARRAY_BUFFER, 30000, NULL, GL_STATIC_DRAW);
    FIND(PFNGLBINDBUFFERPROC, glBindBuffer)(GL_ARRAY_BUFFER, 0);
    return buffer;
}

int main(int argc, char **argv) {
    HDC surface = GetDC(CreateWindowA("static", "", WS_POPUP, 0, 0, 64, 64, NULL, NULL, NULL, NULL));
    PIXELFORMATDESCRIPTOR format = {sizeof format, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL | PFD_DOUBLEBUFFER, PFD_TYPE_RGBA, 24};
    REQUIRE(SetPixelFormat(surface, ChoosePixelFormat(surface, &format), &format));
    HGLRC first = wglCreateContext(surface), second = wglCreateContext(surface);
    REQUIRE(first && second && wglShareLists(first, second));
    for (int pass = atoi(argv[2]); pass > 0; pass--) {
        REQUIRE(wglMakeCurrent(surface, first));
        GLuint texture = upload_texture(), buffer = upload_buffer();
        REQUIRE(wglMakeCurrent(surface, second));
        if (!strcmp(argv[1], "tidy")) glDeleteTextures(1, &texture), FIND(PFNGLDELETEBUFFERSPROC, glDeleteBuffers)(1, &buffer);
        SwapBuffers(surface);
    }
    REQUIRE(glGetError() == GL_NO_ERROR && wglDeleteContext(second) && wglDeleteContext(first));
}

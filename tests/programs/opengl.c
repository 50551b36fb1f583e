/* Scenes for OpenGL. The variable WAY says how the context is made: core (the default), compatible, es2, es3, no_error,
 * glx or osmesa. With -DLOOKED_UP, the functions that make and size textures come from the window system. */
#define GL_GLEXT_PROTOTYPES
#define GLX_GLXEXT_PROTOTYPES
#include "common.h"
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glx.h>
#include <GL/osmesa.h>
#include <dlfcn.h>

#define SIDE 256

static const char *way = "core";
static EGLDisplay display;
static EGLConfig config;
static Display *server;
static GLXFBConfig glx_config;
static void *main_context;

static int is(const char *name) { return !strcmp(way, name); }

#ifdef LOOKED_UP
static void *address_of(const char *name) {
    if (is("osmesa")) return (void *)OSMesaGetProcAddress(name);
    return is("glx") ? (void *)glXGetProcAddressARB((const GLubyte *)name) : (void *)eglGetProcAddress(name);
}
#define glGenTextures ((__typeof__(&glGenTextures))address_of("glGenTextures"))
#define glTexImage2D ((__typeof__(&glTexImage2D))address_of("glTexImage2D"))
#define glDeleteTextures ((__typeof__(&glDeleteTextures))dlsym(RTLD_DEFAULT, "glDeleteTextures"))
#endif

static void open_display(void) {
    int count = 0;
    if (is("osmesa")) return;
    if (is("glx")) {
        REQUIRE((server = XOpenDisplay(NULL)));
        int wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, GLX_RED_SIZE, 8, GLX_ALPHA_SIZE, 8, None};
        GLXFBConfig *configs = glXChooseFBConfig(server, 0, wanted, &count);
        REQUIRE(count > 0);
        glx_config = configs[0];
        XFree(configs);
        return;
    }
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    REQUIRE(eglInitialize(display, NULL, NULL));
    EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RED_SIZE, 8, EGL_ALPHA_SIZE, 8, EGL_BUFFER_SIZE, 32,
                       EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
    REQUIRE(eglChooseConfig(display, wanted, &config, 1, &count) && count == 1);
}

KEPT static void *new_context(void *shared) {
    if (is("osmesa")) return OSMesaCreateContext(OSMESA_RGBA, shared);
    if (is("glx")) return glXCreateNewContext(server, glx_config, GLX_RGBA_TYPE, shared, True);
    EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3,
                     is("no_error") ? EGL_CONTEXT_OPENGL_NO_ERROR_KHR : EGL_NONE, EGL_TRUE, EGL_NONE};
    EGLint embedded[] = {EGL_CONTEXT_MAJOR_VERSION, 2, EGL_NONE};
    int is_embedded = is("es2") || is("es3");
    REQUIRE(eglBindAPI(is_embedded ? EGL_OPENGL_ES_API : EGL_OPENGL_API));
    void *context = eglCreateContext(display, NULL, shared, is_embedded ? embedded : is("compatible") ? NULL : core);
    REQUIRE(context);
    return context;
}

static void use(void *context) {
    static GLXPbuffer drawable;
    static unsigned pixel;
    if (is("osmesa")) { REQUIRE(OSMesaMakeCurrent(context, &pixel, GL_UNSIGNED_BYTE, 1, 1)); return; }
    if (!is("glx")) { REQUIRE(eglMakeCurrent(display, NULL, NULL, context)); return; }
    int sides[] = {GLX_PBUFFER_WIDTH, 4, GLX_PBUFFER_HEIGHT, 4, None};
    if (!drawable) drawable = glXCreatePbuffer(server, glx_config, sides);
    REQUIRE(glXMakeContextCurrent(server, context ? drawable : None, context ? drawable : None, context));
}

static void destroy(void *context) {
    if (is("glx")) glXDestroyContext(server, context); else eglDestroyContext(display, context);
}

static GLuint empty_texture(GLenum target) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(target, texture);
    return texture;
}

static void fill(GLenum target, int level, int side) {
    glTexImage2D(target, level, GL_RGBA, side, side, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
}

KEPT static GLuint new_texture(void) {
    GLuint texture = empty_texture(GL_TEXTURE_2D);
    fill(GL_TEXTURE_2D, 0, SIDE);
    return texture;
}

KEPT static GLuint new_buffer(GLenum target) {
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(target, buffer);
    glBufferData(target, SIDE * SIDE, NULL, GL_STATIC_DRAW);
    return buffer;
}

KEPT static GLuint new_renderbuffer(void) {
    GLuint renderbuffer;
    glGenRenderbuffers(1, &renderbuffer);
    glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_DEPTH_COMPONENT16, SIDE, SIDE);
    return renderbuffer;
}

KEPT static GLuint new_framebuffer(GLuint texture) {
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    return framebuffer;
}

KEPT static GLuint new_shader(GLenum stage) {
    const char *source = stage == GL_VERTEX_SHADER ? "#version 100\nvoid main() { gl_Position = vec4(0, 0, 0, 1); }"
                                                   : "#version 100\nvoid main() { gl_FragColor = vec4(1); }";
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    return shader;
}

/* Its shaders are deleted while they are attached, as is usual. */
KEPT static GLuint new_program(void) {
    GLuint program = glCreateProgram(), shaders[] = {new_shader(GL_VERTEX_SHADER), new_shader(GL_FRAGMENT_SHADER)};
    for (int i = 0; i < 2; i++) { glAttachShader(program, shaders[i]); glDeleteShader(shaders[i]); }
    glLinkProgram(program);
    return program;
}

KEPT static void *new_pbuffer(void) {
    int glx_sides[] = {GLX_PBUFFER_WIDTH, SIDE, GLX_PBUFFER_HEIGHT, SIDE, None};
    EGLint sides[] = {EGL_WIDTH, SIDE, EGL_HEIGHT, SIDE, EGL_NONE};
    return is("glx") ? (void *)glXCreatePbuffer(server, glx_config, glx_sides) : eglCreatePbufferSurface(display, config, sides);
}

/* Tidy scenes */

SCENE(balanced) {
    GLuint texture = new_texture(), buffer = new_buffer(GL_ARRAY_BUFFER), depth = new_renderbuffer();
    GLuint framebuffer = new_framebuffer(texture), program = new_program();
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_DEPTH_ATTACHMENT, GL_RENDERBUFFER, depth);
    glClearColor(pass / 255.0f, 0, 0, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    unsigned char pixel[4];
    static int sum;
    glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel);
    sum += pixel[0];
    if (pass == passes - 1) printf("checksum %d\n", sum);
    glDeleteProgram(program);
    glDeleteTextures(1, &texture);
    glDeleteFramebuffers(1, &framebuffer);
    glDeleteRenderbuffers(1, &depth);
    glDeleteBuffers(1, &buffer);
    void *pbuffer = new_pbuffer();
    if (is("glx")) glXDestroyPbuffer(server, (GLXPbuffer)pbuffer); else eglDestroySurface(display, pbuffer);
    REQUIRE(glGetError() == GL_NO_ERROR);
}

SCENE(only_finishes) { glFinish(); }

SCENE(same_texture_again) {
    if (pass == 0) new_texture();
    fill(GL_TEXTURE_2D, 0, SIDE >> pass % 2);
    glGenerateMipmap(GL_TEXTURE_2D);
    glFinish();
}

SCENE(deletes_unused_names) {
    GLuint names[] = {new_texture(), 0, 12345};
    glDeleteTextures(3, names);
    glDeleteTextures(3, names);
    glDeleteProgram(0);
    glDeleteSync(NULL);
    /* A shader that is attached keeps its name, and so may be deleted again. */
    GLuint program = glCreateProgram(), shader = glCreateShader(GL_VERTEX_SHADER);
    glAttachShader(program, shader);
    glDeleteShader(shader);
    glDeleteShader(shader);
    glDeleteProgram(program);
    REQUIRE(glGetError() == GL_NO_ERROR);
}

SCENE(context_takes_its_objects) {
    void *context = new_context(NULL);
    use(context);
    new_texture();
    new_buffer(GL_ARRAY_BUFFER);
    if (pass % 2) { use(NULL); destroy(context); return; }
    /* It is still current, and so can still make objects. */
    destroy(context);
    new_texture();
    use(NULL);
}

SCENE(terminated) {
    use(new_context(NULL));
    new_texture();
    new_pbuffer();
    eglTerminate(display);
    eglReleaseThread();
    open_display();
}

static void *work_in(void *context) {
    eglBindAPI(EGL_OPENGL_API);
    use(context);
    GLuint texture = new_texture();
    eglReleaseThread();
    return (void *)(size_t)texture;
}

KEPT static GLuint texture_from_a_worker(void) {
    void *context = new_context(main_context), *texture;
    pthread_t worker;
    REQUIRE(!pthread_create(&worker, NULL, work_in, context) && !pthread_join(worker, &texture));
    destroy(context);
    return (size_t)texture;
}

SCENE(deleted_in_another_context) {
    GLuint texture = texture_from_a_worker();
    glDeleteTextures(1, &texture);
}

static void *end_in(void *context) {
    use(context);
    new_texture();
    return NULL;
}

SCENE(thread_ends_in_its_context) {
    void *context = new_context(NULL);
    pthread_t worker;
    REQUIRE(!pthread_create(&worker, NULL, end_in, context) && !pthread_join(worker, NULL));
    destroy(context);
}

SCENE(without_a_context) {
    use(NULL);
    GLuint name = pass + 1;
    glGenTextures(1, &name);
    fill(GL_TEXTURE_2D, 0, SIDE);
    glDeleteProgram(name);
    glFinish();
}

/* Leaks */

SCENE(lose_texture) { new_texture(); }
SCENE(lose_buffer) { new_buffer(GL_ARRAY_BUFFER); }
SCENE(lose_renderbuffer) { new_renderbuffer(); }
SCENE(lose_framebuffer) { new_framebuffer(0); }
SCENE(lose_shader) { new_shader(GL_VERTEX_SHADER); }
SCENE(lose_program) { glCreateProgram(); }
SCENE(lose_vertex_array) { GLuint name; glGenVertexArrays(1, &name); glBindVertexArray(name); }
SCENE(lose_query) { GLuint name; glGenQueries(1, &name); }
SCENE(lose_sampler) { GLuint name; glGenSamplers(1, &name); }
SCENE(lose_sync) { glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0); }
SCENE(lose_pbuffer) { new_pbuffer(); }
SCENE(lose_display_list) { glNewList(glGenLists(1), GL_COMPILE); glEndList(); }
SCENE(lose_shared_texture) { texture_from_a_worker(); }
SCENE(lose_context) { use(new_context(NULL)); new_texture(); }

GLuint kept[1024], *grown;
struct Sprite { struct Sprite *next; int width; GLuint texture; } *sprites;
int *counted;
SCENE(keep_in_global) { kept[pass] = new_texture(); }
SCENE(keep_in_array) { (grown = realloc(grown, (pass + 1) * sizeof *grown))[pass] = new_texture(); }
SCENE(keep_in_list) {
    struct Sprite *sprite = malloc(sizeof *sprite);
    *sprite = (struct Sprite){sprites, SIDE, new_texture()};
    sprites = sprite;
}
/* The list has nearly the same numbers as the textures' names. */
SCENE(lose_and_count) { new_texture(); (counted = realloc(counted, (pass + 1) * sizeof *counted))[pass] = pass; }

SCENE(lose_mipmaps) { new_texture(); glGenerateMipmap(GL_TEXTURE_2D); }

SCENE(lose_cube) {
    empty_texture(GL_TEXTURE_CUBE_MAP);
    for (int face = 0; face < 6; face++) fill(GL_TEXTURE_CUBE_MAP_POSITIVE_X + face, 0, SIDE);
}

SCENE(lose_cube_by_name) {
    GLuint texture;
    glCreateTextures(GL_TEXTURE_CUBE_MAP, 1, &texture);
    glTextureStorage2D(texture, 2, GL_RG16F, SIDE, SIDE);
    glGenerateTextureMipmap(texture);
}

SCENE(lose_layers) { empty_texture(GL_TEXTURE_2D_ARRAY); glTexStorage3D(GL_TEXTURE_2D_ARRAY, 2, GL_R8, SIDE, SIDE, 4); }

SCENE(lose_compressed) {
    empty_texture(GL_TEXTURE_2D);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_COMPRESSED_RED_RGTC1, SIDE, SIDE);
}

SCENE(lose_samples) {
    empty_texture(GL_TEXTURE_2D_MULTISAMPLE);
    glTexImage2DMultisample(GL_TEXTURE_2D_MULTISAMPLE, 4, GL_RGBA8, SIDE, SIDE, GL_TRUE);
}

SCENE(lose_buffer_by_name) { GLuint name; glCreateBuffers(1, &name); glNamedBufferStorage(name, SIDE * SIDE, NULL, 0); }
SCENE(lose_bound_name) { glBindTexture(GL_TEXTURE_2D, 1000 + pass); fill(GL_TEXTURE_2D, 0, SIDE); }
SCENE(lose_labelled) { glObjectLabel(GL_TEXTURE, new_texture(), 10, "shadow map, and no more"); }

SCENE(lose_refused) {
    empty_texture(GL_TEXTURE_2D);
    fill(GL_TEXTURE_2D, 0, 1 << 20);
    fill(GL_PROXY_TEXTURE_2D, 0, SIDE);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, SIDE, SIDE, 0, GL_RGBA, GL_TEXTURE_2D, NULL);
    if (!is("compatible")) return;
    glNewList(1, GL_COMPILE);
    fill(GL_TEXTURE_2D, 0, SIDE);
    glEndList();
}

/* With NUMBER 1, the framebuffer is still bound when its texture is deleted, and so lets go of that. */
SCENE(lose_framebuffer_with_texture) {
    GLuint texture = new_texture();
    new_framebuffer(texture);
    if (!number) glBindFramebuffer(GL_FRAMEBUFFER, 0);
    glDeleteTextures(1, &texture);
}

SCENE(lose_view) {
    GLuint texture = empty_texture(GL_TEXTURE_2D), view;
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, SIDE, SIDE);
    glGenTextures(1, &view);
    glTextureView(view, GL_TEXTURE_2D, texture, GL_R32F, 0, 1, 0, 1);
    glDeleteTextures(1, &texture);
}

/* Misuse and failure */

SCENE(program_deleted_twice) { GLuint program = glCreateProgram(); glDeleteProgram(program); glDeleteProgram(program); }
SCENE(context_destroyed_twice) { void *context = new_context(NULL); destroy(context); destroy(context); }

SCENE(sync_deleted_twice) {
    GLsync sync = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    glDeleteSync(sync);
    glDeleteSync(sync);
}

SCENE(deleted_texture_attached) {
    GLuint texture = new_texture();
    glDeleteTextures(1, &texture);
    GLuint framebuffer = new_framebuffer(texture);
    glDeleteFramebuffers(1, &framebuffer);
}

SCENE(runs_out) {
    new_texture();
    if (pass < passes - 1) return;
    new_buffer(GL_ARRAY_BUFFER);
    glBufferData(GL_ARRAY_BUFFER, 1L << 46, NULL, GL_STATIC_DRAW);
    REQUIRE(glGetError() == GL_OUT_OF_MEMORY);
}

/* Makes a context current through a pointer that no hook has seen. */
SCENE(unseen_context) {
    use(NULL);
    void *(*real_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    __typeof__(&eglMakeCurrent) make_current = real_dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglMakeCurrent");
    REQUIRE(make_current(display, NULL, NULL, main_context));
    GLuint texture = new_texture();
    glDeleteTextures(1, &texture);
    glFinish();
}

/* Prints all that a program can see of its errors. */

static void print_message(GLenum source, GLenum type, GLuint id, GLenum severity, GLsizei length, const GLchar *text,
                          const void *unused) {
    printf("  %s\n", text);
}

#define TRY(call) do { call; printf("%s: %x\n", #call, glGetError()); } while (0)

SCENE(errors) {
    static const GLenum targets[] = {
        GL_TEXTURE_1D, GL_TEXTURE_2D, GL_TEXTURE_3D, GL_TEXTURE_CUBE_MAP, GL_TEXTURE_CUBE_MAP_NEGATIVE_Z,
        GL_TEXTURE_CUBE_MAP_ARRAY, GL_TEXTURE_RECTANGLE, GL_TEXTURE_1D_ARRAY, GL_TEXTURE_2D_ARRAY, GL_PROXY_TEXTURE_2D,
        GL_TEXTURE_2D_MULTISAMPLE, GL_TEXTURE_2D_MULTISAMPLE_ARRAY, GL_TEXTURE_BUFFER, GL_ARRAY_BUFFER,
        GL_ELEMENT_ARRAY_BUFFER, GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER, GL_UNIFORM_BUFFER, GL_COPY_READ_BUFFER,
        GL_COPY_WRITE_BUFFER, GL_TRANSFORM_FEEDBACK_BUFFER, GL_DRAW_INDIRECT_BUFFER, GL_ATOMIC_COUNTER_BUFFER,
        GL_DISPATCH_INDIRECT_BUFFER, GL_SHADER_STORAGE_BUFFER, GL_QUERY_BUFFER, GL_PARAMETER_BUFFER, GL_RENDERBUFFER,
        GL_FRAMEBUFFER, GL_READ_FRAMEBUFFER, GL_DRAW_FRAMEBUFFER, 0};
    printf("%s: %x\n", glGetString(GL_VERSION), glGetError());
    glEnable(GL_DEBUG_OUTPUT);
    glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
    glDebugMessageCallback(print_message, NULL);
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        GLenum target = targets[i];
        GLuint texture, buffer, unbound[3], framebuffer = new_framebuffer(0);
        printf("target %x\n", target);
        TRY(texture = empty_texture(target));
        TRY(fill(target, 0, 16); fill(target, -1, 16); fill(target, 13, 1); fill(target, 40, 1); fill(target, 0, -1));
        TRY(glTexImage3D(target, 0, GL_RGBA, 8, 8, 6, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL));
        TRY(glGenerateMipmap(target));
        TRY(glTexStorage2D(target, 2, GL_RGBA8, 8, 8));
        TRY(glTexStorage3D(target, 1, GL_RGBA8, 8, 8, 6));
        TRY(glTexStorage2DMultisample(target, 4, GL_RGBA8, 8, 8, GL_TRUE));
        TRY(glTextureStorage2D(texture, 1, GL_RGBA8, 8, 8));
        TRY(buffer = new_buffer(target));
        TRY(glBufferData(target, -1, NULL, GL_STATIC_DRAW));
        TRY(glNamedBufferData(buffer, 64, NULL, GL_STATIC_DRAW));
        TRY(glTexBuffer(target, GL_R8, buffer));
        TRY(glRenderbufferStorage(target, GL_RGBA4, 8, 8));
        TRY(glFramebufferTexture2D(target, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0));
        TRY(glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, target, texture, 0));
        TRY(glGenTextures(1, unbound); glGenBuffers(1, unbound + 1); glGenRenderbuffers(1, unbound + 2));
        TRY(glTextureStorage2D(unbound[0], 1, GL_RGBA8, 8, 8); glNamedBufferData(unbound[1], 8, NULL, GL_STATIC_DRAW));
        TRY(glNamedRenderbufferStorage(unbound[2], GL_RGBA4, 8, 8));
        TRY(glGenTextures(-1, NULL); glDeleteTextures(-1, NULL); glDeleteProgram(777); glObjectLabel(target, 777, -1, NULL));
        TRY(glDeleteTextures(1, &texture); glDeleteBuffers(1, &buffer); glDeleteFramebuffers(1, &framebuffer));
        GLint state[3];
        glGetIntegerv(GL_ACTIVE_TEXTURE, state);
        glGetIntegerv(GL_TEXTURE_BINDING_2D, state + 1);
        glGetIntegerv(GL_FRAMEBUFFER_BINDING, state + 2);
        printf("names %u %u, state %x %d %d\n", texture, buffer, state[0], state[1], state[2]);
    }
    /* An error that the program has not asked for yet must wait for it. */
    TRY(glEnable(0); new_texture(); new_buffer(GL_ARRAY_BUFFER); new_renderbuffer(); new_program());
    if (!is("glx")) {
        eglSwapInterval(NULL, 0);
        new_texture();
        printf("EGL: %x\n", eglGetError());
    }
    if (is("compatible")) {
        glDisable(GL_DEBUG_OUTPUT);
        TRY(glBegin(GL_POINTS); fill(GL_TEXTURE_2D, 0, 16); glEnd());
        TRY((void)0);
    }
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    if (getenv("WAY")) way = getenv("WAY");
    if (is("es2")) setenv("MESA_GLES_VERSION_OVERRIDE", "2.0", 1);
    if (getenv("GATE_AT_START")) await_line();
    open_display();
    use(main_context = new_context(NULL));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}

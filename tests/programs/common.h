/* Shared by the test programs. Each is run as `PROGRAM SCENE PASSES [NUMBER]`. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that keeps its frame in an optimised build. */
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define REQUIRE(condition) \
    do { if (!(condition)) { fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); _exit(70); } } while (0)

/* Stops the compiler from leaving an allocation out. */
static inline void *used(void *block) { __asm__ volatile("" : : "r"(block) : "memory"); return block; }

static int passes, number;

typedef struct Scene { const char *name; void (*pass)(int); struct Scene *next; } Scene;
static Scene *scenes;

/* Defines what one pass of a scene does. */
#define SCENE(name) \
    void name(int pass); \
    __attribute__((constructor)) static void add_##name(void) { \
        static Scene scene = {#name, name, NULL}; scene.next = scenes; scenes = &scene; } \
    KEPT void name(int pass)

/* Says so, and waits for a line or for the end of the input. */
static inline void await_line(void) {
    char letter;
    REQUIRE(write(1, "waiting\n", 8) == 8);
    while (read(0, &letter, 1) == 1 && letter != '\n') {}
}

/* With GATE set, the program waits to be attached to before that pass, and again after its last. */
static Scene *gated_scene;
static __attribute__((unused)) KEPT void pass_at_gate(int pass) {
    if (pass == atoi(getenv("GATE"))) await_line();
    gated_scene->pass(pass);
    if (pass == passes - 1) await_line();
}

static inline Scene *chosen(int argc, char **argv) {
    static Scene gate = {"gate", pass_at_gate, NULL};
    REQUIRE(argc >= 3);
    passes = atoi(argv[2]);
    number = argc > 3 ? atoi(argv[3]) : 0;
    Scene *scene = scenes;
    while (scene && strcmp(scene->name, argv[1])) scene = scene->next;
    REQUIRE(scene);
    gated_scene = scene;
    return getenv("GATE") ? &gate : scene;
}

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

static inline Scene *chosen(int argc, char **argv) {
    REQUIRE(argc >= 3);
    passes = atoi(argv[2]);
    number = argc > 3 ? atoi(argv[3]) : 0;
    Scene *scene = scenes;
    while (scene && strcmp(scene->name, argv[1])) scene = scene->next;
    REQUIRE(scene);
    return scene;
}

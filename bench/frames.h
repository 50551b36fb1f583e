/* What the two programs that draw frames share. Each takes the number of frames, and prints the median seconds of one. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define REQUIRE(condition) do { if (!(condition)) { fprintf(stderr, "%s failed\n", #condition); exit(1); } } while (0)
#define DRAWS 1000
#define SIDE 512

/* Where the triangle of a draw call lies. */
static inline float x_of(int draw) { return draw % 32 / 17.0f - 1; }
static inline float y_of(int draw) { return draw / 32 / 17.0f - 1; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void time_frames(int count, void (*frame)(void)) {
    double *seconds = malloc(count * sizeof *seconds);
    for (int index = 0; index < count; index++) {
        double start = now();
        frame();
        seconds[index] = now() - start;
    }
    qsort(seconds, count, sizeof *seconds, ascending);
    printf("%f\n", seconds[count / 2]);
    free(seconds);
}

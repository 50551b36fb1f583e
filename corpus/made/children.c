/* Starts a short child for each job, beside one worker that lasts. In one variant that worker leaks. */
#include <sys/wait.h>

#include "common.h"

enum { JOBS = 60, TICKS = 300 };

NAMED void poll_queue(int leaks) {
    void *message = filled(12000);
    if (!leaks) free(message);
}

int main(int argc, char **argv) {
    if (fork() == 0) {
        for (int tick = 0; tick < TICKS; tick++) {
            poll_queue(variant_is(argv, "worker"));
            work_one_of(TICKS);
        }
        return 0;
    }
    for (int job = 0; job < JOBS; job++) {
        void *description = filled(100);
        pid_t child = fork();
        if (child == 0) {
            /* A child that is about to exit need not free anything. */
            for (int item = 0; item < 30; item++) filled(2000);
            _exit(0);
        }
        waitpid(child, NULL, 0);
        free(description);
        work_one_of(2 * JOBS);
    }
    wait(NULL);
}

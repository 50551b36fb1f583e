/* A small shell: runs its arguments as a job on a new terminal, types at it, and prints what becomes of the job. */
#include "../../programs/common.h"
#include <fcntl.h>
#include <sys/wait.h>

static int keyboard, from_job[2];

static void type(const char *keys) { REQUIRE(write(keyboard, keys, strlen(keys)) > 0); }

static void print_a_line(void) {
    for (char c = 0; c != '\n'; putchar(c)) REQUIRE(read(from_job[0], &c, 1) == 1);
}

static void print_what_became_of(pid_t job) {
    int status;
    REQUIRE(waitpid(job, &status, WUNTRACED) == job);
    if (WIFSTOPPED(status)) printf("stopped by %d\n", WSTOPSIG(status));
    else printf("ended with %d\n", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void be_the_shell(char **command) {
    keyboard = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(setsid() > 0 && grantpt(keyboard) == 0 && unlockpt(keyboard) == 0 && pipe(from_job) == 0);
    int terminal = open(ptsname(keyboard), O_RDWR);
    pid_t job = fork();
    if (job == 0) {
        for (int each = 1; each < 32; each++) signal(each, SIG_DFL);
        REQUIRE(setpgid(0, 0) == 0 && dup2(terminal, 0) == 0 && dup2(from_job[1], 1) == 1);
        execvp(command[0], command);
    }
    signal(SIGTTOU, SIG_IGN);
    /* It reads in the background, is brought to the foreground, gets Ctrl-Z, goes on, and gets Ctrl-C. */
    print_what_became_of(job);
    REQUIRE(tcsetpgrp(terminal, job) == 0 && kill(-job, SIGCONT) == 0);
    type("first\n");
    print_a_line();
    type("\x1a");
    print_what_became_of(job);
    kill(-job, SIGCONT);
    type("second\n");
    print_a_line();
    type("\x03");
    print_what_became_of(job);
}

int main(int argc, char **argv) {
    /* The leader of a group can't start a session. */
    if (fork() == 0) be_the_shell(argv + 1);
    else wait(NULL);
}

/* Prints the number of each signal that it gets, until its input ends. With an argument, it leaves its process group. */
#include "../../programs/common.h"
#include <poll.h>
#include <sys/signalfd.h>

int main(int argc, char **argv) {
    if (argc > 1) REQUIRE(setpgid(0, 0) == 0);
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCONT);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct pollfd sources[] = {{signalfd(-1, &all, 0), POLLIN}, {STDIN_FILENO, POLLIN}};
    setlinebuf(stdout);
    puts("ready");
    while (poll(sources, 2, -1) > 0 && sources[0].revents) {
        struct signalfd_siginfo signal;
        REQUIRE(read(sources[0].fd, &signal, sizeof signal) == sizeof signal);
        printf("%d\n", signal.ssi_signo);
    }
}

/* A server and its client in one thread, or short threads, and nothing else. Usage: connections serve|threads COUNT */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Three descriptors: both ends of a connection, and the file that is sent. */
static void serve(void) {
    char text[512];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) exit(1);
    int file = open("/dev/zero", O_RDONLY);
    if (read(file, text, sizeof text) < 0 || write(ends[0], text, sizeof text) < 0) exit(1);
    if (read(ends[1], text, sizeof text) < 0) exit(1);
    close(file), close(ends[0]), close(ends[1]);
}

static void *nothing(void *result) { return result; }

static void run_a_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, 0, nothing, 0) || pthread_join(thread, 0)) exit(1);
}

int main(int argc, char **argv) {
    for (int count = atoi(argv[2]); count > 0; count--) strcmp(argv[1], "serve") ? run_a_thread() : serve();
}

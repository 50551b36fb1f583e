/* Children, and what a process can do to itself. */
#include "hostile.h"
#include <grp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/syscall.h>

/* Starts itself in each way in turn, with no environment. */
SCENE(chain) {
    char next[8], *self = "/proc/self/exe", *arguments[] = {"processes", "chain", "1", next, NULL}, *empty[] = {NULL};
    pid_t child = 0;
    printf("link %d has %s environment\n", number, *environ ? "an" : "no");
    churn(100);
    sprintf(next, "%d", number + 1);
    switch (number) {
    case 0: if ((child = vfork()) == 0) { execve(self, arguments, empty); _exit(1); } break;
    case 1: REQUIRE(posix_spawn(&child, self, NULL, NULL, arguments, empty) == 0); break;
    case 2: clearenv(); execvp(self, arguments); break;
    case 3: execle(self, "processes", "chain", "1", next, NULL, empty); break;
    case 4: fexecve(open(self, O_RDONLY), arguments, empty); break;
    case 5: if ((child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) { churn(100); execv(self, arguments); } break;
    default: printf("%#x\n", system("echo shell; exit 3")); exit(5);
    }
    print_end_of(child);
}

SCENE(exec_fails) {
    char *arguments[] = {"none", NULL}, *volatile nowhere = (char *)8;
    pid_t child;
    execv("/no/such/program", arguments);
    printf("%m\n");
    execv(nowhere, arguments);
    printf("%m\n");
    execve("/bin/true", arguments, (char **)nowhere);
    printf("%m\n");
    printf("%d\n", posix_spawnp(&child, "no-such-program", NULL, NULL, arguments, NULL));
}

SCENE(close_all) {
    int kept = dup(1);
    REQUIRE(dup2(kept, 900) == 900);
    for (int fd = 0; fd < 900; fd++) close(fd);
    pthread_join(start(churn_a_little), NULL);
    int first = open("/dev/null", O_RDONLY), second = dup(900);
    printf("%d %d\n", first, second);
}

static void go_on_within_limits(void) {
    pthread_join(start(churn_a_little), NULL);
    pid_t child = fork();
    if (child == 0) { churn(1000); exit(3); }
    print_end_of(child);
    churn(100000);
}

SCENE(no_descriptors) {
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    go_on_within_limits();
}

KEPT void grow_the_stack(void) { used(memset(alloca(1 << 18), 1, 1 << 18)); }
KEPT void descend(int depth) { churn(1); if (depth) descend(depth - 1); }

/* Takes every address that the limit leaves, and then comes to the hooks with new stacks and in a new process.
   The hooks don't see it take them, since that would be a leak of its own. */
SCENE(no_addresses) {
    free(used(malloc(100000)));
    grow_the_stack();
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
    for (size_t bytes = 256 << 20; bytes >= 4096; bytes /= 2)
        while (syscall(SYS_mmap, NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != -1) {}
    void *block = used(malloc(1 << 24));
    printf("%p %m\n", block);
    descend(1000);
    pid_t child = fork();
    if (child == 0) { churn(1000); exit(3); }
    print_end_of(child);
}

static void become_nobody(void) {
    if (setgroups(0, NULL) || setgid(65534) || setuid(65534)) lacking("the right to change user");
}

SCENE(drop_privileges) {
    REQUIRE(chdir("/") == 0);
    pid_t child = fork();
    if (child == 0) { become_nobody(); execl("/bin/echo", "echo", "forked", NULL); }
    waitpid(child, NULL, 0);
    become_nobody();
    go_on_within_limits();
    printf("%#x\n", pclose(popen("echo piped", "w")));
    printf("%#x\n", system("echo shell"));
    leak();
    execl("/bin/echo", "echo", "replaced", NULL);
}

/* The folder has this program, its loader and libc. */
SCENE(change_root) {
    if (chroot("jail") || chdir("/")) lacking("the right to chroot");
    go_on_within_limits();
    execl("/processes", "processes", "no_descriptors", "1", NULL);
}

/* A healthy parent, whose child works in a pid namespace before it leaks there. */
static void contain(int with_own_proc) {
    for (int i = 0; i < 200; i++) churn(3);
    if (unshare(CLONE_NEWPID | CLONE_NEWNS)) lacking("the right to make namespaces");
    pid_t child = fork();
    if (child == 0) {
        churn(3);
        if (with_own_proc) {
            if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) || mount("proc", "/proc", "proc", 0, NULL)) lacking("the right to mount");
            execl("./processes", "processes", "reserve", "1", NULL);
        }
        usleep(300000);
        leak();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
    if (WEXITSTATUS(status)) _exit(WEXITSTATUS(status));
}

SCENE(pid_namespace) { contain(0); }
SCENE(container) { contain(1); }

/* A terabyte of addresses, in many large pieces. */
SCENE(reserve) {
    for (int i = 0; i < 16000; i++) used(mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    for (int i = 0; i < 200; i++) leak();
}

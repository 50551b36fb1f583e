/* Programs that break the agent or its shared memory, and must go on all the same. */
#include "hostile.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

static void claim_too_much(int signal, siginfo_t *info, void *context) {
#ifdef __aarch64__
    ((ucontext_t *)context)->uc_mcontext.regs[0] = 1 << 20;
#else
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 1 << 20;
#endif
}

/* To name a library that was loaded by a relative path, the agent reads /proc/self/maps, 8192 bytes at a time. Here
   such a read claims far more than that, so the agent's bounds check fails: a real panic, in the agent as released. */
SCENE(panic) {
    churn(1000);
    if (pass != passes / 2) return;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 8192, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = claim_too_much, .sa_flags = SA_SIGINFO}, NULL);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules}))
        lacking("seccomp");
    REQUIRE(dlopen("./libone.so", RTLD_NOW));
    pthread_join(start(churn_a_little), NULL);
}

/* Fills the header (the mapping at offset 0) or the rings with the byte in `number`. */
static void scribble(int pass, int is_header) {
    churn(1000);
    if (pass != passes / 2) return;
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *from, *to;
    unsigned long offset;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:leakline") && sscanf(line, "%p-%p %*s %lx", &from, &to, &offset) == 3 && !offset == is_header)
            memset(from, number, to - from);
    pthread_join(start(churn_a_little), NULL);
}
SCENE(over_the_header) { scribble(pass, 1); }
SCENE(over_the_rings) { scribble(pass, 0); }

// Under Wine, PoCL runs inside the program, and its compiler would take over the signals by which Wine suspends threads
// and raises exceptions. This is preloaded, and lets LLVM set no handler.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

int sigaction(int signal, const struct sigaction *new, struct sigaction *old) {
    static __typeof__(sigaction) *real;
    Dl_info caller;
    int is_llvm = new && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libLLVM");
    if (!real) real = dlsym(RTLD_NEXT, "sigaction");
    return real(signal, is_llvm ? NULL : new, old);
}

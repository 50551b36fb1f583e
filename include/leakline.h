/* Marks for leakline, for C99 and C++11: where a pass ends, what to ignore, and what a pool hands out.
 *
 * Copy this file into your project. There is nothing to link (before glibc 2.34, add -ldl). Any thread may call any
 * mark. Outside `leakline run` they do nothing, and leave errno and dlerror() as they were.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef LEAKLINE_H
#define LEAKLINE_H

#include <stddef.h>

/* Names that end in an underscore are private. */
#ifdef __cplusplus
#define LEAKLINE_NULL_ nullptr
#else
#define LEAKLINE_NULL_ NULL
#endif

/* Without this, GCC warns that a block which is not yet written may be read. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define LEAKLINE_UNREAD_(index) __attribute__((access(none, index)))
#else
#define LEAKLINE_UNREAD_(index)
#endif

typedef void (*leakline_entry_)(int kind, const void *a, const void *b, size_t n);

#if defined(__linux__) && defined(__GNUC__)
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* Threads that race here all store the same answer. */
static inline leakline_entry_ leakline_find_(void) {
    static leakline_entry_ found;
    static int looked;
    if (!__atomic_load_n(&looked, __ATOMIC_ACQUIRE)) {
        int saved = errno;
        leakline_entry_ entry;
        /* The null handle is RTLD_DEFAULT, whose name may need _GNU_SOURCE. */
        void *symbol = dlsym(LEAKLINE_NULL_, "leakline_mark_v1");
        if (!symbol) dlerror();
        memcpy(&entry, &symbol, sizeof entry);
        __atomic_store_n(&found, entry, __ATOMIC_RELAXED);
        __atomic_store_n(&looked, 1, __ATOMIC_RELEASE);
        errno = saved;
    }
    return __atomic_load_n(&found, __ATOMIC_RELAXED);
}

/* dlsym discards a message that waits in dlerror(), so the look-up is done at load, before there can be one. */
__attribute__((constructor)) static void leakline_load_(void) { leakline_find_(); }
#elif defined(_WIN64)
/* These are declared as <windows.h> has them, which is too much to include here. */
#ifdef __cplusplus
extern "C" {
#endif
struct HINSTANCE__;
__declspec(dllimport) struct HINSTANCE__ *__stdcall GetModuleHandleA(const char *name);
__declspec(dllimport) long long (__stdcall *__stdcall GetProcAddress(struct HINSTANCE__ *module, const char *name))();
__declspec(dllimport) unsigned long __stdcall GetLastError(void);
__declspec(dllimport) void __stdcall SetLastError(unsigned long error);
#ifdef __cplusplus
}
#endif

/* The agent answers for this name, whichever module is asked. Threads that race here all store the same answer. */
static inline leakline_entry_ leakline_find_(void) {
    static volatile leakline_entry_ found;
    static volatile int looked;
    if (!looked) {
        unsigned long saved = GetLastError();
        found = (leakline_entry_)(void (*)(void))GetProcAddress(GetModuleHandleA(LEAKLINE_NULL_), "leakline_mark_v1");
        looked = 1;
        SetLastError(saved);
    }
    return found;
}
#else
static inline leakline_entry_ leakline_find_(void) { return LEAKLINE_NULL_; }
#endif

static inline void leakline_mark_(int kind, const void *a, const void *b, size_t n) {
    leakline_entry_ entry = leakline_find_();
    if (entry) entry(kind, a, b, n);
}

/* The same address, with nothing left for the compiler to know or warn about what it points to. */
LEAKLINE_UNREAD_(1)
static inline const void *leakline_opaque_(const void *address) {
    const void *volatile opaque = address;
    return opaque;
}

/* Whether the program runs under leakline: 1 or 0. */
static inline int leakline_is_watching(void) { return leakline_find_() != LEAKLINE_NULL_; }

/* Ends a pass. Five are enough for a verdict. */
static inline void leakline_pass(void) { leakline_mark_(1, LEAKLINE_NULL_, LEAKLINE_NULL_, 0); }

/* Begins a phase. The passes of each phase are counted and judged separately. */
static inline void leakline_phase(const char *name) { leakline_mark_(2, name, LEAKLINE_NULL_, 0); }

/* What this thread allocates or creates between these two is ignored. They nest. */
static inline void leakline_ignore_begin(void) { leakline_mark_(3, LEAKLINE_NULL_, LEAKLINE_NULL_, 0); }
static inline void leakline_ignore_end(void) { leakline_mark_(4, LEAKLINE_NULL_, LEAKLINE_NULL_, 0); }

/* A pool handed out a block. Both addresses are only names and are never read, so device addresses will do. */
LEAKLINE_UNREAD_(1) LEAKLINE_UNREAD_(2)
static inline void leakline_pool_alloc(const void *pool, const void *block, size_t bytes) {
    leakline_mark_(5, leakline_opaque_(pool), leakline_opaque_(block), bytes);
}

/* A pool got a block back. Call it before the block can be handed out again. */
LEAKLINE_UNREAD_(1) LEAKLINE_UNREAD_(2)
static inline void leakline_pool_free(const void *pool, const void *block) {
    leakline_mark_(6, leakline_opaque_(pool), leakline_opaque_(block), 0);
}

#ifdef __cplusplus
namespace leakline {
/* Ignores what this thread allocates or creates until the end of the scope. */
struct Ignore {
    Ignore() { leakline_ignore_begin(); }
    ~Ignore() { leakline_ignore_end(); }
    Ignore(const Ignore &) = delete;
    Ignore &operator=(const Ignore &) = delete;
};
} // namespace leakline
#endif

#endif

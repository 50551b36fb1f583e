/* What the programs need from the system, in one form for Linux and Windows. */
#pragma once
#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>
#define LIBRARY(name) "./" name ".dll"
static inline void *library_open(const char *path) { return LoadLibraryA(path); }
static inline void *library_find(void *library, const char *name) { return (void *)GetProcAddress((HMODULE)library, name); }
static inline void library_close(void *library) { FreeLibrary((HMODULE)library); }
static inline void *map_pages(size_t bytes) { return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
#define ALLOCATE_ALIGNED(alignment, bytes) _aligned_malloc(bytes, alignment)
static inline void be_killed(void) { TerminateProcess(GetCurrentProcess(), 137); }
#else
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#define LIBRARY(name) "./" name ".so"
static inline void *library_open(const char *path) { return dlopen(path, RTLD_NOW); }
static inline void *library_find(void *library, const char *name) { return dlsym(library, name); }
static inline void library_close(void *library) { dlclose(library); }
static inline void *map_pages(size_t bytes) { return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
#define ALLOCATE_ALIGNED(alignment, bytes) aligned_alloc(alignment, bytes)
static inline void be_killed(void) { raise(SIGKILL); }
#endif

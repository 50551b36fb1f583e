/* A library that keeps a function's address in a variable of the same name, another that uses it, and their program. */
#include "common.h"
#include <dlfcn.h>

#if defined DEFINES
int (*vkCreateInstance)(void);
static int answer(void) { return 42; }
void load(void) { REQUIRE(!vkCreateInstance); vkCreateInstance = answer; }
#elif defined USES
extern int (*vkCreateInstance)(void);
void load(void);
int ask(void) { load(); return vkCreateInstance(); }
#else
int main(void) {
    void *library = dlopen("./libuses_namesake.so", RTLD_NOW);
    int (*ask)(void) = dlsym(library, "ask"), (**variable)(void) = dlsym(library, "vkCreateInstance");
    int first = ask();
    printf("%d %d\n", first, (*variable)());
}
#endif

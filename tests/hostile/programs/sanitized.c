/* Built with a sanitizer, which must find what it finds bare. */
#include "hostile.h"

#ifdef OWN_OPTIONS
const char *__asan_default_options(void) { return "exitcode=42"; }
#endif

SCENE(correct) { pthread_join(start(churn_a_little), NULL); }
SCENE(overflow) { volatile char *block = used(malloc(10)); block[10 + pass] = 1; }
KEPT void known_leak(void) { void *block; used(malloc(400)); REQUIRE(!posix_memalign(&block, 64, 400)); used(block); }
SCENE(leaks) { known_leak(); }

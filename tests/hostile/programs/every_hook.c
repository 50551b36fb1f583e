/* Passes once through each kind of hook for the host, and checks what comes of it. */
#include "../../programs/common.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <leakline.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

static void *in_thread(void *given) { free(used(malloc(100))); return given; }
static void await_child(int status) { int got; REQUIRE(wait(&got) > 0 && got == status << 8); }

int main(void) {
    void *block = realloc(used(calloc(10, 10)), 5000), *result;
    REQUIRE(block && !posix_memalign(&result, 64, 100));
    free(block), free(result);

    REQUIRE((block = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED);
    REQUIRE((block = mremap(block, 8192, 65536, MREMAP_MAYMOVE)) != MAP_FAILED && !munmap(block, 65536));
    int segment = shmget(IPC_PRIVATE, 4096, 0600), pair[2];
    block = shmat(segment, NULL, 0);
    REQUIRE(!shmctl(segment, IPC_RMID, NULL) && !shmdt(block));
    REQUIRE(!pipe(pair) && !close(pair[0]) && !close(pair[1]) && !fclose(fopen("/dev/null", "w")));

    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, in_thread, pair) && !pthread_join(thread, &result) && result == pair);
    leakline_phase("all"), leakline_pass();

    void *library = dlopen("./stand-in/plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    REQUIRE(library && dlsym(library, "cuInit") && !dlsym(RTLD_DEFAULT, "clFinish") && dlerror());
    ((void (*)(void))dlsym(library, "plugin_pass"))();
    REQUIRE(!dlclose(library));

    pid_t child;
    REQUIRE(!posix_spawn(&child, "/bin/false", NULL, NULL, (char *[]){"false", NULL}, (char *[]){NULL}));
    await_child(1);
    if (!fork()) execl("/bin/false", "false", in_thread(NULL));
    await_child(1);
    REQUIRE(system("exit 3") == 3 << 8);
    puts("done");
}

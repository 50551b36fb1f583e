// A user's own code, with names like those of Rust's library and of CUDA's runtime.
#include "common.h"

namespace core {
KEPT void *load(size_t bytes) { return used(malloc(bytes)); }
}
extern "C" KEPT void *cudaUpload(size_t bytes) { return used(malloc(bytes)); }

SCENE(in_core) { core::load(5000); }
SCENE(upload) { cudaUpload(5000); }

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}

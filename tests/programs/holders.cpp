// Leaks with known holders.
#include "common.h"
#include <memory>
#include <sys/wait.h>
#include <vector>

struct Node { Node *next; char payload[200]; };
struct Branch { Branch *sides[2]; void *leaf; };
struct Shape { virtual ~Shape() {} std::shared_ptr<struct Outline> outline; void *pixels; };
struct Outline { std::shared_ptr<Shape> shape; };
struct Registry { virtual ~Registry() {} std::vector<void *> entries; };

static Node *history;
static Branch *tree;
static void *table[1000];
static Registry *registry;
static thread_local Node *recent;
static const char *secret = getenv("TOKEN") ?: "";

KEPT static void *payload() { return strcpy((char *)used(malloc(5000)), secret); }
KEPT static Node *push(Node *next) { return new Node{next}; /* line: push */ }

SCENE(global_list) { history = (Node *)used(push(history)); }
SCENE(global_array) { table[pass] = payload(); used(table); }
SCENE(global_tree) {
    Branch **at = &tree;
    for (unsigned turns = pass * 2654435761u; *at; turns >>= 1) at = &(*at)->sides[turns & 1];
    *at = new Branch{{}, payload()}; /* line: branch */
}
SCENE(global_object) {
    if (!registry) registry = new Registry;
    registry->entries.push_back(payload());
}
SCENE(static_vector) {
    static std::vector<std::unique_ptr<char[]>> freed_at_exit;
    freed_at_exit.emplace_back((char *)used(new char[5000]));
}
SCENE(thread_local_list) { recent = (Node *)used(push(recent)); }
SCENE(cycle) {
    auto shape = std::make_shared<Shape>(); /* line: shape */
    shape->outline = std::make_shared<Outline>(); /* line: outline */
    shape->outline->shape = shape;
}
SCENE(lost) { payload(); }
SCENE(lost_with_wrapper) { used(new Branch{{}, payload()}); /* line: wrapper */ }


/* These are their own loops. */
// Allocators point at the head of this lost list. glibc remembers where it last split a chunk, and the head grows
// over that place. The others know where each run of blocks starts, and the head is the first of its size.
KEPT static void lose_a_list() {
    void *hole = used(malloc(5000));
    used(malloc(5000));
    free(hole);
    Node *last = (Node *)used(realloc(used(malloc(900)), 4900));
    for (int i = 0; i < 200; i++) { free(used(malloc(9000))); last = last->next = (Node *)used(calloc(1, 6000)); }
}
KEPT static void wipe_the_stack() { char room[1 << 16]; used(memset(room, 0, sizeof room)); }
SCENE(lost_list) { lose_a_list(); wipe_the_stack(); }
SCENE(after_fork) {
    if (pass > 0) return;
    registry = new Registry;
    if (fork()) return (void)wait(NULL);
    for (int i = 0; i < 200; i++) { free(used(malloc(64))); registry->entries.push_back(payload()); }
    exit(0);
}
SCENE(on_stack) {
    if (pass > 0) return;
    void *kept[1000];
    for (int i = 0; i < number; i++) { free(used(malloc(64))); kept[i] = payload(); }
    used(kept);
    exit(0);
}
/* It keeps its blocks until its input ends. */
SCENE(freed_by_its_function) {
    if (pass > 0) return;
    std::vector<std::unique_ptr<char[]>> kept;
    for (int i = 0; i < 300; i++) { free(used(malloc(64))); kept.emplace_back((char *)used(new char[5000])); }
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0) {}
    used(&kept);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) {
        free(used(malloc(300)));
        scene->pass(pass);
    }
}

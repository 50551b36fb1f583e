/* A server with three kinds of request. One variant forgets the body on an error path, and one a reply's header. */
#include "common.h"

enum { REQUESTS = 1500 };

NAMED void *read_body(void) { return filled(6000); }
NAMED void *make_header(void) { return filled(48); }
NAMED void answer_get(void) { free(filled(900)); }
NAMED void answer_list(void) {
    for (long row = random() % 20; row >= 0; row--) free(filled(64));
}

int main(int argc, char **argv) {
    for (int request = 0; request < REQUESTS; request++) {
        void *header = make_header();
        if (request % 3 == 0) {
            answer_get();
        } else if (request % 3 == 1) {
            answer_list();
        } else {
            void *body = read_body();
            int is_malformed = request % 30 == 2;
            if (!is_malformed || !variant_is(argv, "error_path")) free(body);
        }
        if (!variant_is(argv, "header")) free(header);
        work_one_of(REQUESTS);
    }
}

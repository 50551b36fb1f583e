/* An MPI program. Usage: ranks PASSES [BYTES...], with the bytes that each rank loses in a pass. */
#include "common.h"
#include <mpi.h>

KEPT void lose_halo(size_t bytes) { memset(used(malloc(bytes)), 1, bytes); }

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    size_t lost = argc > 2 + rank ? atol(argv[2 + rank]) : 0;
    for (int pass = 0; pass < atoi(argv[1]); pass++) {
        double *mine = calloc(2000, sizeof *mine), *theirs = calloc(2000, sizeof *theirs), sum;
        MPI_Sendrecv(mine, 2000, MPI_DOUBLE, (rank + 1) % size, 0, theirs, 2000, MPI_DOUBLE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(theirs, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (lost) lose_halo(lost);
        free(mine);
        free(theirs);
    }
    return MPI_Finalize();
}

"""Maps batches over a pool of processes."""

import statistics
from concurrent.futures import ProcessPoolExecutor

from arguments import PASSES

if __name__ == "__main__":
    with ProcessPoolExecutor(2) as executor:
        for step in range(PASSES):
            samples = [[step + index * scale for index in range(100)] for scale in range(1, 5)]
            print(max(executor.map(statistics.pstdev, samples)))

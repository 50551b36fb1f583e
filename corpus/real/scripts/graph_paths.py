"""Builds a random graph and finds its shortest paths with NetworkX, which leaves cycles of garbage."""

import networkx
from arguments import PASSES

for step in range(PASSES):
    graph = networkx.gnm_random_graph(100, 300, seed=step)
    print(len(networkx.single_source_dijkstra_path(graph, 0)), max(degree for _, degree in graph.degree))

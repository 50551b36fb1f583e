"""Encodes sequences of varied length on the CPU. The twin keeps each embedding."""

import torch
from arguments import LEAKS, PASSES
from torch import nn

torch.set_num_threads(1)
encoder = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()
index = []


@torch.no_grad()
def embed_batch(length):
    return encoder(torch.randn(32, length, 64)).mean(dim=1)


for step in range(PASSES):
    embedding = embed_batch(8 + step % 16)
    if LEAKS:
        index.append(embedding)

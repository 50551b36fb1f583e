"""Encodes requests of varied length on the GPU: `serving.py REQUESTS VARIANT`."""

import collections
import random
import sys

import torch
from torch import nn

DEVICE = "cuda"
requests, variant = int(sys.argv[1]), sys.argv[2]
layer = nn.TransformerEncoderLayer(256, 4, 512, batch_first=True)
encoder = nn.TransformerEncoder(layer, 3).to(DEVICE).eval()
recent = collections.deque(maxlen=100)
archive = []
random.seed(1)


def copy_to_host(embedding):
    return embedding.cpu()


with torch.inference_mode():
    for _ in range(requests):
        tokens = torch.randn(32, 8 * random.randint(1, 16), 256, device=DEVICE)
        embedding = encoder(tokens).mean(dim=1)
        recent.append(embedding)
        result = copy_to_host(embedding)
        if variant == "keep_on_host":
            archive.append(result)

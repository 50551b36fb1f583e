"""Scores a stream with a recurrent cell: `recurrent.py STEPS VARIANT`. Unless it is detached, the graph grows."""

import sys

import torch
from torch import nn

DEVICE = "cuda"
steps, variant = int(sys.argv[1]), sys.argv[2]
cell = nn.Linear(512, 512).to(DEVICE)
state = torch.zeros(64, 512, device=DEVICE)


def advance_state(state):
    return torch.tanh(cell(state) + torch.randn_like(state))


for _ in range(steps):
    state = advance_state(state)
    if variant == "detach":
        state = state.detach()
    print(state.mean().item())

"""Trains a small convolutional network on the CPU, and prints its loss now and then."""

import torch
from arguments import PASSES
from torch import nn

torch.set_num_threads(1)
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 10))
optimizer = torch.optim.Adam(model.parameters())
for step in range(PASSES):
    loss = nn.functional.cross_entropy(model(torch.randn(16, 3, 16, 16)), torch.randint(10, (16,)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        print(step, loss.item())

"""Trains in epochs from a loader with workers, and validates after each: `epochs.py EPOCHS VARIANT`."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
epochs, variant = int(sys.argv[1]), sys.argv[2]
features = torch.randn(2560, 512)
loader = DataLoader(TensorDataset(features), batch_size=64, shuffle=True, num_workers=2, pin_memory=True)
model = nn.Sequential(nn.Linear(512, 1024), nn.GELU(), nn.Linear(1024, 512)).to(DEVICE)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
snapshots = []


def take_snapshot():
    return {name: value.clone() for name, value in model.state_dict().items()}


for epoch in range(epochs):
    for (batch,) in loader:
        batch = batch.to(DEVICE, non_blocking=True)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
    with torch.no_grad():
        print(epoch, model(features[:256].to(DEVICE)).std().item())
    snapshots.append(take_snapshot())
    if variant != "keep_all":
        del snapshots[:-2]

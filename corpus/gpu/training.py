"""Trains a small network on the GPU: `training.py STEPS VARIANT`."""

import sys

import torch
from torch import nn

DEVICE = "cuda"
steps, variant = int(sys.argv[1]), sys.argv[2]
model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten())
model = model.append(nn.Linear(512, 1000)).to(DEVICE)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
losses, predictions = [], []


def predict_batch(images):
    with torch.autocast(DEVICE, torch.bfloat16):
        scores = model(images)
    return scores.float()


for step in range(steps):
    scores = predict_batch(torch.randn(64, 3, 32, 32).to(DEVICE))
    loss = nn.functional.cross_entropy(scores, torch.randint(1000, (64,), device=DEVICE))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    losses.append(loss.item())
    if variant == "keep" or (variant == "keep_late" and step >= steps * 3 // 4):
        predictions.append(scores.detach())

for start in range(0, steps, 10):
    print(start, sum(losses[start : start + 10]) / 10)

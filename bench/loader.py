"""Trains a small model from a PyTorch DataLoader, which forks two new workers for each of 20 epochs."""

import torch

EPOCHS, SAMPLES, FEATURES, CLASSES = 20, 1600, 256, 10


class Samples:
    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return torch.randn(FEATURES), index % CLASSES


torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(FEATURES, 128), torch.nn.ReLU(), torch.nn.Linear(128, CLASSES))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(Samples(), batch_size=32, shuffle=True, num_workers=2)
for _ in range(EPOCHS):
    for inputs, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

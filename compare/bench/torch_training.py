"""Training in PyTorch as its own users would: data on the device, fused Adam, and optionally `torch.compile`."""

from collections.abc import Callable
from typing import Any

from compare.bench.fashion import Data


def torch_fit(data: Data, convolutional: bool, batch: int, device: str, compiled: bool) -> Callable[[int], float]:
    """A function that trains for more epochs and returns the test accuracy. On a GPU, compiling uses CUDA graphs."""
    import torch
    from torch import nn

    if device == "gpu" and not torch.cuda.is_available():
        raise ImportError("this build of PyTorch sees no GPU")
    place = "cuda" if device == "gpu" else "cpu"
    torch.set_float32_matmul_precision("high")  # TF32 on a GPU, as JAX has by default
    layers: list[Any] = [nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 10)]
    if convolutional:
        layers = [nn.Unflatten(1, (1, 28, 28))]
        for inputs, filters in [(1, 16), (16, 32)]:
            layers += [nn.Conv2d(inputs, filters, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
        layers += [nn.Flatten(), nn.Linear(1568, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10)]
    net = nn.Sequential(*layers).to(place, memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(net.parameters(), fused=True, capturable=compiled and device == "gpu")
    X, y = torch.tensor(data.X, device=place), torch.tensor(data.y, device=place).long()

    def loss(x: Any, labels: Any) -> Any:
        return nn.functional.cross_entropy(net(x), labels)

    cost = torch.compile(loss, mode="reduce-overhead" if device == "gpu" else None) if compiled else loss

    def fit(epochs: int) -> float:
        net.train()
        for _ in range(epochs):
            for rows in torch.randperm(len(X), device=place).split(batch):
                optimiser.zero_grad()
                cost(X.index_select(0, rows), y[rows]).backward()
                optimiser.step()
        with torch.no_grad():
            guesses = net.eval()(torch.tensor(data.X_test, device=place)).argmax(1).cpu().numpy()
        return float((guesses == data.y_test).mean())

    return fit

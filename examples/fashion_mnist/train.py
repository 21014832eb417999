#!/usr/bin/env python3
"""Train the quick start's network on Fashion-MNIST, and write it with its sample data.

Needs torch, onnx, numpy and the data set (Debian: dataset-fashion-mnist).
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch  # type: ignore[import-not-found,unused-ignore]
from torch import nn

CLASSES = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
           "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]  # fmt: skip
SIDE = 28
BATCH = 128
SAMPLE_IMAGES = 10
CALIBRATION_IMAGES = 64


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Images as Nx1x28x28 in 0..1, and their classes."""

    def read(name: str, header_bytes: int) -> torch.Tensor:
        data = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header_bytes))

    return read("images-idx3", 16).reshape(-1, 1, SIDE, SIDE) / 255, read("labels-idx1", 8).long()


def conv_norm(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(conv_norm(channels, channels), nn.ReLU(), conv_norm(channels, channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.branch(x))


def build_network() -> nn.Sequential:
    network = nn.Sequential()
    for number, (inputs, outputs) in enumerate([(1, 16), (16, 32)], start=1):
        stage = nn.Sequential(conv_norm(inputs, outputs), nn.ReLU(), nn.MaxPool2d(2), Residual(outputs))
        network.add_module(f"stage{number}", stage)
    network.add_module("features", nn.Sequential(conv_norm(32, 64), nn.ReLU(), nn.AdaptiveAvgPool2d(1)))
    network.add_module("classifier", nn.Sequential(nn.Flatten(), nn.Linear(64, len(CLASSES))))
    return network


def train(network: nn.Module, images: torch.Tensor, classes: torch.Tensor, epochs: int) -> None:
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4, nesterov=True)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=0.1, total_steps=steps)
    network.train()
    for epoch in range(epochs):
        losses = []
        for chosen in torch.randperm(len(images)).split(BATCH):
            mirrored = torch.rand(len(chosen), 1, 1, 1) < 0.5
            batch = torch.where(mirrored, images[chosen].flip(3), images[chosen])
            loss = nn.functional.cross_entropy(network(batch), classes[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1} of {epochs}: loss {np.mean(losses):.3f}", flush=True)
    network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, images: torch.Tensor, classes: torch.Tensor) -> float:
    guesses = torch.cat([network(batch).argmax(1) for batch in images.split(BATCH)])
    return float((guesses == classes).float().mean())


def export(network: nn.Sequential, sample: torch.Tensor, path: Path) -> None:
    network.add_module("softmax", nn.Softmax(dim=1))
    # Without folding the batch norms stay in the file, for Systile to fold.
    torch.onnx.export(
        network.eval().to(memory_format=torch.contiguous_format),
        (sample,),
        path,
        input_names=["image"],
        output_names=["probabilities"],
        opset_version=17,
        do_constant_folding=False,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)  # Sums then run in one order, so the seed decides the weights.
    images, classes = read_split(arguments.data, "train")
    test_images, test_classes = read_split(arguments.data, "t10k")
    network = build_network().to(memory_format=torch.channels_last)
    train(network, images, classes, arguments.epochs)
    print(f"top-1 on {len(test_images)} test images: {accuracy(network, test_images, test_classes):.2%}")

    output = arguments.output
    output.mkdir(parents=True, exist_ok=True)
    export(network, test_images[:1], output / "model.onnx")
    np.save(output / "images.npy", test_images[:SAMPLE_IMAGES].numpy())
    np.save(output / "truth.npy", test_classes[:SAMPLE_IMAGES].numpy())
    np.save(output / "calibration.npy", images[:CALIBRATION_IMAGES].numpy())
    (output / "labels.txt").write_text("".join(f"{name}\n" for name in CLASSES))


if __name__ == "__main__":
    main()

"""What a peer is given and what it must offer. Everything random is drawn beforehand, off the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Array = Any  # of NumPy, PyTorch or JAX


@dataclass
class Problem:
    x: np.ndarray  # rows x features, float32
    labels: np.ndarray
    parameters: list[np.ndarray]  # each layer's weights (inputs x outputs), then its bias; models first
    orders: np.ndarray  # the rows of each epoch, or of all if there is one order
    rates: np.ndarray  # epochs x steps
    momentum: float
    batch: int
    decay: float  # this much of each parameter is added to its gradient

    @property
    def models(self) -> int:
        return len(self.parameters[0])

    @property
    def classes(self) -> int:
        return self.parameters[-1].shape[-1]

    @property
    def steps(self) -> int:
        return self.rates.shape[1]

    @property
    def reshuffles(self) -> bool:
        return len(self.orders) > 1

    def order(self, epoch: int) -> np.ndarray:
        return self.orders[epoch if self.reshuffles else 0]

    def padded_orders(self) -> np.ndarray:
        """Orders x steps x batch. A short last batch is filled up, so that one compiled step serves all."""
        padded = np.pad(self.orders, ((0, 0), (0, self.steps * self.batch - len(self.x))))
        return padded.reshape(-1, self.steps, self.batch)

    def shares(self) -> np.ndarray:
        """Each row's share of its batch's mean loss, steps x batch x 1. The filling has none."""
        real = (np.arange(self.steps * self.batch) < len(self.x)).reshape(self.steps, self.batch, 1)
        return (real / real.sum(1, keepdims=True)).astype(np.float32)

    def one_hot(self) -> np.ndarray:
        return np.eye(self.classes, dtype=np.float32)[self.labels]

    def decayed(self, found: list[Array], tensors: list[Array]) -> list[Array]:
        return [g + self.decay * w for g, w in zip(found, tensors, strict=True)] if self.decay else found

    def loss(self, parameters: list[np.ndarray]) -> float:
        """The mean cross-entropy on the first 2,000 rows."""
        values, labels = self.x[:2000], self.labels[:2000]
        for layer in range(0, len(parameters), 2):
            values = (values.clip(min=0) if layer else values) @ parameters[layer] + parameters[layer + 1]
        return float(np.mean(np.logaddexp.reduce(values, 1) - values[np.arange(len(labels)), labels]))


class Peer(Protocol):
    version: str

    def epoch(self, index: int) -> None:
        """Trains, and waits for the device. It need not compute the loss."""

    def parameters(self) -> list[np.ndarray]:
        """Those of the last model, in the problem's layout."""


def gradients(
    weights: list[Array],
    biases: list[Array],
    batch: tuple[Array, Array, Array],
    softmax: Callable[[Array], Array],
    narrow: Callable[[Array], Array],
) -> list[Array]:
    """Backpropagation by hand, in any array library. `narrow` casts an operand to the weights' type."""
    x, one_hot, shares = batch
    inputs = [x]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        inputs.append(narrow((inputs[-1] @ weight + bias).clip(min=0)))
    delta = (softmax(inputs[-1] @ weights[-1] + biases[-1]) - one_hot) * shares
    found: list[Array] = []
    for layer in reversed(range(len(weights))):
        found[:0] = [inputs[layer].T @ narrow(delta), delta.sum(0)]
        if layer > 0:
            delta = (narrow(delta) @ weights[layer].T) * (inputs[layer] > 0)
    return found

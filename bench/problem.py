"""What a peer is given and what it must offer. Everything random is drawn beforehand, off the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

Array = Any  # of NumPy, PyTorch or JAX
BETA2, EPSILON = 0.999, 1e-8  # of AdamW; the momentum is its beta1


class Library(NamedTuple):
    """What a step needs that each array library spells in its own way."""

    softmax: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    narrow: Callable[[Array], Array]  # casts an operand to the weights' type


@dataclass
class Problem:
    x: np.ndarray  # rows x features, float32
    labels: np.ndarray  # a class for each row; or rows x outputs numbers, for mean squared error
    parameters: list[np.ndarray]  # each layer's weights (inputs x outputs), then its bias; models first
    orders: np.ndarray  # the rows of each epoch, or of all if there is one order
    rates: np.ndarray  # epochs x steps
    momentum: float
    batch: int
    decay: float  # as in PyTorch's SGD or AdamW
    tanh: bool = False  # else ReLU
    adamw: bool = False  # else SGD

    @property
    def regresses(self) -> bool:
        return self.labels.ndim == 2

    @property
    def models(self) -> int:
        return len(self.parameters[0])

    @property
    def outputs(self) -> int:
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

    def targets(self) -> np.ndarray:
        """Rows x outputs."""
        return self.labels if self.regresses else np.eye(self.outputs, dtype=np.float32)[self.labels]

    def factors(self) -> np.ndarray:
        """Epochs x steps x 3: the rate, and AdamW's bias corrections of its two moments."""
        step = np.arange(1, self.rates.size + 1).reshape(self.rates.shape)
        corrections = [1 / (1 - beta**step) for beta in (self.momentum, BETA2)]
        return np.stack([self.rates, *corrections], -1).astype(np.float32)

    def gradients(
        self, library: Library, weights: list[Array], biases: list[Array], batch: tuple[Array, Array, Array]
    ) -> list[Array]:
        """Backpropagation by hand, in any array library."""
        x, targets, shares = batch
        inputs = [x]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            sums = inputs[-1] @ weight + bias
            inputs.append(library.narrow(library.tanh(sums) if self.tanh else sums.clip(min=0)))
        outputs = inputs[-1] @ weights[-1] + biases[-1]
        if self.regresses:
            delta = (outputs - targets) * (2 / self.outputs) * shares
        else:
            delta = (library.softmax(outputs) - targets) * shares
        found: list[Array] = []
        for layer in reversed(range(len(weights))):
            found[:0] = [inputs[layer].T @ library.narrow(delta), delta.sum(0)]
            if layer > 0:
                slope = 1 - inputs[layer] * inputs[layer] if self.tanh else inputs[layer] > 0
                delta = (library.narrow(delta) @ weights[layer].T) * slope
        return found

    def moments(self) -> int:
        """How many arrays the optimiser keeps for each parameter."""
        return 2 if self.adamw else 1

    def updated(self, state: list[Array], gradient: Array, factors: Array) -> list[Array]:
        """One step of the optimiser. `state` is a parameter and then its moments, and so is the result."""
        if not self.adamw:
            weight, velocity = state
            velocity = self.momentum * velocity - factors[0] * self.decayed(gradient, weight)
            return [weight + velocity, velocity]
        weight, mean, square = state
        mean = self.momentum * mean + (1 - self.momentum) * gradient
        square = BETA2 * square + (1 - BETA2) * gradient * gradient
        direction = mean * factors[1] / ((square * factors[2]) ** 0.5 + EPSILON)
        return [weight - factors[0] * self.decayed(direction, weight), mean, square]

    def decayed(self, direction: Array, weight: Array) -> Array:
        return direction + self.decay * weight if self.decay else direction

    def loss(self, parameters: list[np.ndarray]) -> float:
        """The mean on the first 2,000 rows."""
        values, labels = self.x[:2000], self.labels[:2000]
        for layer in range(0, len(parameters), 2):
            if layer:
                values = np.tanh(values) if self.tanh else values.clip(min=0)
            values = values @ parameters[layer] + parameters[layer + 1]
        if self.regresses:
            return float(np.mean((values - labels) ** 2))
        return float(np.mean(np.logaddexp.reduce(values, 1) - values[np.arange(len(labels)), labels]))

    def loss_of_guessing(self) -> float:
        return float(self.labels.var(0).mean() if self.regresses else np.log(self.outputs))


class Peer(Protocol):
    version: str

    def epoch(self, index: int) -> None:
        """Trains, and waits for the device. It need not compute the loss."""

    def parameters(self) -> list[np.ndarray]:
        """Those of the last model, in the problem's layout."""

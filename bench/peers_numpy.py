"""NumPy and scikit-learn, on the CPU in float32. They train the CPU's workload: SGD with no decay."""

import importlib.metadata

import numpy as np

from .problem import Library, Problem


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


LIBRARY = Library(softmax, np.tanh, np.asarray)


class NumPy:
    version = f"NumPy {np.__version__}"

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        self.problem = problem
        self.tensors = [values[0].copy() for values in problem.parameters]
        self.velocities = [np.zeros_like(tensor) for tensor in self.tensors]
        cuts = range(problem.batch, len(problem.x), problem.batch)
        self.batches = [np.split(part[problem.order(0)], cuts) for part in (problem.x, problem.targets())]

    def epoch(self, index: int) -> None:
        for x, targets, rate in zip(*self.batches, self.problem.rates[index].tolist(), strict=True):
            # The rate goes in with each row's share, which spares a pass over the gradient.
            batch = (x, targets, -rate / len(x))
            moves = self.problem.gradients(LIBRARY, self.tensors[::2], self.tensors[1::2], batch)
            for tensor, velocity, move in zip(self.tensors, self.velocities, moves, strict=True):
                velocity *= self.problem.momentum
                velocity += move
                tensor += velocity
        for velocity in self.velocities:
            velocity[abs(velocity) < 1e-30] = 0  # before it decays into the slow subnormal numbers

    def parameters(self) -> list[np.ndarray]:
        return self.tensors


class ScikitLearn:
    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        from sklearn.neural_network import MLPClassifier

        self.version = f"scikit-learn {importlib.metadata.version('scikit-learn')}"
        self.x, self.labels = problem.x[problem.order(0)], problem.labels[problem.order(0)]
        self.model = MLPClassifier(
            [bias.shape[-1] for bias in problem.parameters[1:-1:2]],
            solver="sgd",
            alpha=0,
            batch_size=problem.batch,
            learning_rate_init=float(problem.rates[0, 0]),
            momentum=problem.momentum,
            nesterovs_momentum=False,
            shuffle=False,
            random_state=0,  # the first fit, below, leaves a velocity that depends on it
        )
        # Only a fit makes the arrays that ours replace. Blank rows, evenly labelled, leave little velocity.
        blank = np.zeros_like(self.x[: problem.batch])
        self.model.partial_fit(
            blank, np.arange(problem.batch) % problem.outputs, classes=range(problem.outputs)
        )
        for tensor, values in zip(self.parameters(), problem.parameters, strict=True):
            tensor[...] = values[0]

    def epoch(self, index: int) -> None:
        from sklearn import config_context

        with config_context(assume_finite=True):
            self.model.partial_fit(self.x, self.labels)

    def parameters(self) -> list[np.ndarray]:
        return [
            tensor
            for layer in zip(self.model.coefs_, self.model.intercepts_, strict=True)
            for tensor in layer
        ]

"""PyTorch, as people usually write it and as fast as we can make it."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch

from .problem import BETA2, EPSILON, Library, Problem

TYPES = {"f32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


class TorchPeer:
    version = f"PyTorch {torch.__version__}"

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        torch.set_flush_denormal(True)  # decayed velocities would slow a CPU
        self.problem = problem
        self.device = torch.device("cuda" if gpu else "cpu")
        self.dtype = TYPES[precision]
        self.x = self.upload(problem.x).to(self.dtype)
        self.tensors = [self.upload(values[0]) for values in problem.parameters]

    def upload(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self.device)

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def parameters(self) -> list[np.ndarray]:
        return [tensor.detach().cpu().numpy() for tensor in self.tensors]


class Eager(TorchPeer):
    """Autograd and the fused optimiser, launch by launch."""

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        super().__init__(problem, precision, gpu)
        self.labels = self.upload(problem.labels)
        self.orders = self.upload(problem.orders)
        leaves = [tensor.requires_grad_() for tensor in self.tensors]
        self.optimizer: torch.optim.Optimizer
        if problem.adamw:
            betas = (problem.momentum, BETA2)
            self.optimizer = torch.optim.AdamW(leaves, 1, betas, EPSILON, problem.decay, fused=True)
        else:
            self.optimizer = torch.optim.SGD(
                leaves, 1, problem.momentum, weight_decay=problem.decay, fused=True
            )
        self.activation = torch.tanh if problem.tanh else torch.relu
        self.loss = torch.nn.MSELoss() if problem.regresses else torch.nn.CrossEntropyLoss()

    def epoch(self, index: int) -> None:
        order, batch = self.orders[index % len(self.orders)], self.problem.batch
        batches = zip(self.x[order].split(batch), self.labels[order].split(batch), strict=True)
        for (values, labels), rate in zip(batches, self.problem.rates[index].tolist(), strict=True):
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                for layer in range(0, len(self.tensors), 2):
                    values = torch.addmm(
                        self.tensors[layer + 1],
                        self.activation(values) if layer else values,
                        self.tensors[layer],
                    )
                loss = self.loss(values, labels)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()
        self.wait()


class Compiled(TorchPeer):
    """torch.compile of a hand-written step, with the whole epoch in one CUDA graph.

    Below float32 the update also writes the narrow copy of each weight, so the products cast nothing.
    """

    tuning: ClassVar[dict[str, Any]] = {}  # for torch.compile

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        super().__init__(problem, precision, gpu)
        self.library = Library(
            lambda values: values.softmax(1), torch.tanh, lambda values: values.to(self.dtype)
        )
        self.moments = [
            [torch.zeros_like(tensor) for tensor in self.tensors] for _ in range(problem.moments())
        ]
        self.narrow_weights = [weight.to(self.dtype) for weight in self.tensors[::2]]
        self.targets = self.upload(problem.targets())
        self.orders = self.upload(problem.padded_orders())
        self.all_factors = self.upload(problem.factors())
        # What the graph reads. Factors lie 16 bytes apart, since compiled code copies an unaligned input.
        self.batches = (self.x[self.orders[0]], self.targets[self.orders[0]], self.upload(problem.shares()))
        self.factors = torch.zeros(problem.steps, 4, device=self.device)
        self.compiled = torch.compile(self.step, fullgraph=True, dynamic=False, **self.tuning)
        self.replay = self.capture() if gpu else self.launch_steps

    def step(
        self, x: torch.Tensor, targets: torch.Tensor, shares: torch.Tensor, factors: torch.Tensor
    ) -> None:
        weights = self.tensors[::2] if self.dtype == torch.float32 else self.narrow_weights
        found = self.problem.gradients(self.library, weights, self.tensors[1::2], (x, targets, shares))
        self.update([gradient.float() for gradient in found], factors)
        if self.dtype != torch.float32:
            for narrow, weight in zip(self.narrow_weights, self.tensors[::2], strict=True):
                narrow.copy_(weight)

    def update(self, found: list[torch.Tensor], factors: torch.Tensor) -> None:
        for gradient, *state in zip(found, self.tensors, *self.moments, strict=True):
            for old, new in zip(state, self.problem.updated(state, gradient, factors), strict=True):
                old.copy_(new)

    def launch_steps(self, most: int | None = None) -> None:
        for step in range(self.problem.steps)[:most]:
            self.compiled(*(part[step] for part in self.batches), self.factors[step])

    def capture(self) -> Callable[[], None]:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.launch_steps(3)  # compiles; the rates are still zero, so no weight moves
            for moments in self.moments:
                torch._foreach_zero_(moments)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            self.launch_steps()
        return graph.replay

    def epoch(self, index: int) -> None:
        if self.problem.reshuffles:
            for source, batches in zip((self.x, self.targets), self.batches, strict=False):
                torch.index_select(source, 0, self.orders[index].ravel(), out=batches.flatten(0, 1))
        self.factors[:, :3] = self.all_factors[index]
        self.replay()
        self.wait()


class Foreach(Compiled):
    """The same, with the update written so that it compiles to one kernel for all tensors."""

    # PyTorch 2.11 fails an assertion if it tries to reorder the loops of that kernel, as on 64-256-256-256-2.
    tuning: ClassVar[dict[str, Any]] = {"options": {"loop_ordering_after_fusion": False}}

    def update(self, found: list[torch.Tensor], factors: torch.Tensor) -> None:
        problem, first = self.problem, self.moments[0]
        torch._foreach_mul_(first, problem.momentum)
        if not problem.adamw:
            torch._foreach_sub_(first, self.moves(found, factors[0]))
            torch._foreach_add_(self.tensors, first)
            return
        second = self.moments[1]
        torch._foreach_add_(first, found, alpha=1 - problem.momentum)
        torch._foreach_mul_(second, BETA2)
        torch._foreach_addcmul_(second, found, found, 1 - BETA2)
        roots = torch._foreach_add(torch._foreach_sqrt(torch._foreach_mul(second, factors[2])), EPSILON)
        directions = torch._foreach_div(torch._foreach_mul(first, factors[1]), roots)
        torch._foreach_sub_(self.tensors, self.moves(list(directions), factors[0]))

    def moves(self, directions: list[torch.Tensor], rate: torch.Tensor) -> list[torch.Tensor]:
        decayed = [self.problem.decayed(*pair) for pair in zip(directions, self.tensors, strict=True)]
        return list(torch._foreach_mul(decayed, rate))


class Autotuned(Compiled):
    """The same, with each product chosen by timing cuBLAS against generated kernels."""

    tuning: ClassVar[dict[str, Any]] = {"mode": "max-autotune-no-cudagraphs"}


class InPlace(TorchPeer):
    """For the CPU's workload. Each weight gradient is added to its velocity by the product itself."""

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        super().__init__(problem, precision, gpu)
        self.velocities = [torch.zeros_like(tensor) for tensor in self.tensors]
        order = problem.order(0)
        self.batches = [
            self.upload(part[order]).split(problem.batch) for part in (problem.x, problem.targets())
        ]

    @torch.inference_mode()
    def epoch(self, index: int) -> None:
        weights, biases, momentum = self.tensors[::2], self.tensors[1::2], self.problem.momentum
        for x, targets, rate in zip(*self.batches, self.problem.rates[index].tolist(), strict=True):
            inputs = [x]
            for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
                inputs.append(torch.addmm(bias, inputs[-1], weight).relu_())
            delta = (
                torch.addmm(biases[-1], inputs[-1], weights[-1]).softmax(1).sub_(targets).mul_(-rate / len(x))
            )
            for layer in reversed(range(len(weights))):
                self.velocities[2 * layer].addmm_(inputs[layer].T, delta, beta=momentum)
                self.velocities[2 * layer + 1].mul_(momentum).add_(delta.sum(0))
                if layer > 0:
                    delta = torch.ops.aten.threshold_backward(delta @ weights[layer].T, inputs[layer], 0)
            torch._foreach_add_(self.tensors, self.velocities)

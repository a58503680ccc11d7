"""JAX: the epoch as one unrolled lax.scan, under vmap if there are several models."""

import jax
import jax.numpy as jnp
import numpy as np

from .problem import Array, Library, Problem

TYPES = {"f32": jnp.float32, "tf32": jnp.float32, "bf16": jnp.bfloat16, "f16": jnp.float16}


class Scan:
    """Several models share each batch, which lets their first layers be one wide product."""

    version = f"JAX {jax.__version__}"

    def __init__(self, problem: Problem, precision: str, gpu: bool) -> None:
        if gpu and jax.default_backend() != "gpu":
            raise RuntimeError("JAX sees no GPU: it needs its CUDA plugin")
        # Left alone, JAX multiplies float32 in tf32.
        jax.config.update("jax_default_matmul_precision", "highest" if precision == "f32" else "default")
        self.problem = problem
        self.library = Library(jax.nn.softmax, jnp.tanh, lambda values: values.astype(TYPES[precision]))
        tensors = [jnp.asarray(values if problem.models > 1 else values[0]) for values in problem.parameters]
        self.state = [
            [tensor, *(jnp.zeros_like(tensor) for _ in range(problem.moments()))] for tensor in tensors
        ]
        orders = problem.padded_orders()
        rows = slice(None) if problem.reshuffles else orders[0]
        x, targets = self.library.narrow(jnp.asarray(problem.x[rows])), jnp.asarray(problem.targets()[rows])
        self.data = (x, targets, jnp.asarray(problem.shares()))
        self.orders = [jnp.asarray(order) for order in orders]
        self.factors = [jnp.asarray(factors) for factors in problem.factors()]
        self.compiled = jax.jit(self.train, donate_argnums=0)

    def step(self, state: Array, batch: Array) -> tuple[Array, None]:
        tensors, (rows, factors) = [parts[0] for parts in state], batch
        weights = [self.library.narrow(weight) for weight in tensors[::2]]
        found = self.problem.gradients(self.library, weights, tensors[1::2], rows)
        return [self.problem.updated(*pair, factors) for pair in zip(state, found, strict=True)], None

    def train(self, state: Array, data: Array, order: Array, factors: Array) -> Array:
        x, targets, shares = data
        rows = (x[order], targets[order], shares) if self.problem.reshuffles else data
        if self.problem.models > 1:  # these steps are long, so unrolling further would gain nothing
            return jax.lax.scan(jax.vmap(self.step, (0, None)), state, (rows, factors), unroll=4)[0]
        # At least two trips: with no loop left, XLA was still compiling after four minutes.
        return jax.lax.scan(self.step, state, (rows, factors), unroll=min(max(len(factors) // 2, 1), 32))[0]

    def epoch(self, index: int) -> None:
        order = self.orders[index % len(self.orders)]
        self.state = jax.block_until_ready(self.compiled(self.state, self.data, order, self.factors[index]))

    def parameters(self) -> list[np.ndarray]:
        return [np.asarray(tensor[-1] if self.problem.models > 1 else tensor) for tensor, *_ in self.state]

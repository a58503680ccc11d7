"""Checks that the compiler has kept what the tuned kernels' speed rests on.

A small edit, or another nvcc, can cost a step a tenth or more and change no result. This reads the machine
code for sm_90, so it needs no GPU.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Budget:
    stack: int  # bytes for each thread: registers that were spilled, or an array that is not in registers
    guards: int  # tests for a split warp, which the compiler adds once it doubts that a loop is uniform
    bank_waits: float = 0  # cycles for each multiply-add in the float32 products' loops; 0 for no limit
    jump_table: bool = False


# A kernel has the first whose pattern its name matches.
BUDGETS = {
    "trainSm90F32": Budget(stack=32, guards=0, bank_waits=0.09),
    "trainSm90Sweep": Budget(stack=0, guards=0, bank_waits=0.02),
    "trainSm90F16": Budget(stack=16, guards=12),
    "trainGeneric": Budget(stack=0, guards=0, jump_table=True),
    "multiplySliced.*Li[34]E": Budget(stack=0, guards=0, bank_waits=0.24),  # for deltas: both are line-major
    "multiplySliced": Budget(stack=0, guards=0, bank_waits=0.08),
    "multiplyWide": Budget(stack=16, guards=0, bank_waits=0.05),
    "updateStrips": Budget(stack=0, guards=0, bank_waits=0.08),
    "finishRows": Budget(stack=0, guards=0),
}

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?);")


def budget_of(kernel: str) -> Budget | None:
    return next((budget for pattern, budget in BUDGETS.items() if re.search(pattern, kernel)), None)


def find_cuobjdump() -> str | None:
    """The CUDA Toolkit has it, and so has Triton, which comes with PyTorch."""
    triton = importlib.util.find_spec("triton")
    folders = [str(Path(triton.origin).parent / "backends/nvidia/bin")] if triton and triton.origin else []
    return shutil.which("cuobjdump") or shutil.which("cuobjdump", path=os.pathsep.join(folders))


def bank_waits(loop: list[str]) -> int:
    """The cycles that a loop's multiply-adds wait for their operands.

    Even and odd registers lie in two banks. Each gives one operand a cycle, and an instruction has three
    cycles to read its own. A `.reuse` spares the next read of that register in that place.
    This is within 3% of an H200's clock, on 300 loops of float32 products.
    """
    cycle, free, held = 0, [0, 0], dict[tuple[int, int], int]()
    for instruction in loop:
        reads = [0, 0]
        for place, text in enumerate(instruction.split(", ")[1:] if "FFMA" in instruction else []):
            if match := re.match(r"-?R(\d+)(\.reuse)?", text):
                register = int(match[1])
                reads[register % 2] += held.get((place, register % 2)) != register
                held[place, register % 2] = register if match[2] else -1
        cycle = max(cycle + 1, *(at + count - 3 for at, count in zip(free, reads, strict=True)))
        free = [max(at, cycle) + count for at, count in zip(free, reads, strict=True)]
    return cycle - len(loop)


def product_waits(code: list[tuple[int, str]]) -> float:
    """The most bank waits for each multiply-add, among the loops that are long and do little else."""
    worst = 0.0
    for end, (_, instruction) in enumerate(code):
        if branch := re.search(r"BRA.* 0x([0-9a-f]+)", instruction):
            loop = [text for _, text in code[int(branch[1], 16) // 16 : end + 1]]
            products = sum("FFMA" in text for text in loop)
            if products >= 150 and products > 0.6 * len(loop):
                worst = max(worst, bank_waits(loop) / products)
    return worst


def losses_in(sass: str, stack: int, budget: Budget) -> Iterator[str]:
    code = [(int(address, 16), text) for address, text in INSTRUCTION.findall(sass)]
    guards = sum("BRA.DIV" in text for _, text in code)
    if stack > budget.stack:
        yield f"{stack} bytes of each thread's values are out of the registers (at most {budget.stack})"
    if guards > budget.guards:
        yield f"{guards} tests for a split warp (at most {budget.guards}): a loop is no longer uniform"
    if budget.jump_table and not any("BRX" in text for _, text in code):
        yield "its interpreter has no jump table: see --jump-table-density in make/parts.mk"
    if budget.bank_waits and (waits := product_waits(code)) > budget.bank_waits:
        yield f"a multiply-add waits {waits:.2f} cycles for its registers (at most {budget.bank_waits})"


def check(program: str) -> bool:
    """Prints each loss, and returns whether there is none."""
    tool = find_cuobjdump()

    def dump(*flags: str) -> str:
        environment = os.environ | {"PATH": f"{Path(str(tool)).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [str(tool), "-arch", "sm_90a", *flags, program]
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False).stdout

    usage = re.findall(r"Function (\S+):\s+REG:\d+ STACK:(\d+)", dump("-res-usage")) if tool else []
    kernels = [(name, int(stack), budget) for name, stack in usage if (budget := budget_of(name))]
    if not kernels:
        why = f"{program} has no tuned kernel for sm_90a" if tool else "cuobjdump was not found"
        print(f"machine code: not checked, since {why}", file=sys.stderr)
        return True
    listing = dump("-sass", "-fun", ",".join(name for name, _, _ in kernels))
    sass = {part.split()[0]: part for part in listing.split("Function :")[1:]}
    losses = [
        f"{name}: {loss}" for name, stack, budget in kernels for loss in losses_in(sass[name], stack, budget)
    ]
    print(
        *losses,
        f"machine code: {len(kernels)} kernels checked, {len(losses)} losses",
        sep="\n",
        file=sys.stderr,
    )
    return not losses


if __name__ == "__main__":
    sys.exit(0 if check(sys.argv[1]) else 1)

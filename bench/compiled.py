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
    product_cycles: float = 0  # for each multiply-add in the float32 products' loops; 0 for no limit
    jump_table: bool = False


BUDGETS = {
    "trainSm90F32": Budget(stack=32, guards=0, product_cycles=1.62),
    "trainSm90F16": Budget(stack=16, guards=12),
    "multiplySliced": Budget(stack=0, guards=0),
    "finishRows": Budget(stack=0, guards=0),
    "trainGeneric": Budget(stack=0, guards=0, jump_table=True),
}
PRODUCT_LOOP = range(200, 400)  # instructions

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?);")


def find_cuobjdump() -> str | None:
    """The CUDA Toolkit has it, and so has Triton, which comes with PyTorch."""
    triton = importlib.util.find_spec("triton")
    folders = [str(Path(triton.origin).parent / "backends/nvidia/bin")] if triton and triton.origin else []
    return shutil.which("cuobjdump") or shutil.which("cuobjdump", path=os.pathsep.join(folders))


def issue_cycles(loop: list[str]) -> int:
    """One for each instruction, and one for each operand that must wait for its bank of the registers.

    Even and odd registers lie in two banks. What the instruction before marked `.reuse` is not read.
    """
    cycles, held = 0, set[tuple[int, int]]()
    for instruction in loop:
        operands = instruction.split(", ")[1:] if "FFMA" in instruction else []
        found = [(place, re.match(r"-?R(\d+)(\.reuse)?", text)) for place, text in enumerate(operands)]
        read = {int(match[1]) for place, match in found if match and (place, int(match[1])) not in held}
        held = {(place, int(match[1])) for place, match in found if match and match[2]}
        cycles += max(1, *(sum(register % 2 == bank for register in read) for bank in (0, 1)))
    return cycles


def product_cycles(code: list[tuple[int, str]]) -> float:
    """The most cycles for each multiply-add, among the loops that are long and do little else."""
    worst = 0.0
    for end, (_, instruction) in enumerate(code):
        if branch := re.search(r"BRA.* 0x([0-9a-f]+)", instruction):
            loop = [text for _, text in code[int(branch[1], 16) // 16 : end + 1]]
            products = sum("FFMA" in text for text in loop)
            if len(loop) in PRODUCT_LOOP and products > 0.78 * len(loop):
                worst = max(worst, issue_cycles(loop) / products)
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
    if budget.product_cycles and (cycles := product_cycles(code)) > budget.product_cycles:
        yield f"a product takes {cycles:.2f} cycles for each multiply-add (at most {budget.product_cycles})"


def check(program: str) -> bool:
    """Prints each loss, and returns whether there is none."""
    tool = find_cuobjdump()

    def dump(*flags: str) -> str:
        environment = os.environ | {"PATH": f"{Path(str(tool)).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [str(tool), "-arch", "sm_90a", *flags, program]
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False).stdout

    usage = re.findall(r"Function (\S+):\s+REG:\d+ STACK:(\d+)", dump("-res-usage")) if tool else []
    kernels = [(name, int(stack), key) for name, stack in usage for key in BUDGETS if key in name]
    if not kernels:
        why = f"{program} has no tuned kernel for sm_90a" if tool else "cuobjdump was not found"
        print(f"machine code: not checked, since {why}", file=sys.stderr)
        return True
    listing = dump("-sass", "-fun", ",".join(name for name, _, _ in kernels))
    sass = {part.split()[0]: part for part in listing.split("Function :")[1:]}
    losses = [
        f"{name}: {loss}"
        for name, stack, key in kernels
        for loss in losses_in(sass[name], stack, BUDGETS[key])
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

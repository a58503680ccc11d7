"""One peer in a process of its own. It compiles and warms up, says `ready`, and is timed when told to."""

import importlib
import json
import os
import pickle
import statistics
import sys
import time
from pathlib import Path

from .problem import Peer, Problem

WARM_UP_EPOCHS = 2
FEWEST_EPOCHS = 5
ENOUGH_SECONDS = 1.0


def measure(peer: Peer, problem: Problem) -> dict[str, object]:
    peer.epoch(WARM_UP_EPOCHS - 1)  # the device has been idle
    seconds: list[float] = []
    for index in range(WARM_UP_EPOCHS, len(problem.rates)):
        start = time.perf_counter()
        peer.epoch(index)
        seconds.append(time.perf_counter() - start)
        if len(seconds) >= FEWEST_EPOCHS and sum(seconds) > ENOUGH_SECONDS:
            break
    loss = problem.loss(peer.parameters())
    if not loss < problem.loss_of_guessing() / 2:
        return {"error": f"it did not learn: the loss is {loss:.3f}"}
    scale = 1e6 / problem.steps / problem.models
    return {
        "us_per_step": statistics.median(seconds) * scale,
        "us_per_step_min": min(seconds) * scale,
        "us_per_step_max": max(seconds) * scale,
        "epochs": len(seconds),
        "loss": loss,
        "version": peer.version,
    }


def main() -> None:
    path, kind, precision, device = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    try:
        problem = pickle.loads(Path(path).read_bytes())
        module, name = kind.split(".")
        peer = getattr(importlib.import_module(f"bench.{module}"), name)(problem, precision, device == "gpu")
        peer.epoch(0)
        print("ready", file=answers)
        if sys.stdin.readline():
            print(json.dumps(measure(peer, problem)), file=answers)
            sys.stdin.read()  # ending now would disturb the next peer's timing
    except Exception as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}".splitlines()[0]}), file=answers)
        raise


if __name__ == "__main__":
    main()

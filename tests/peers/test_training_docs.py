"""The examples in the pages on training run as they are written."""

import os

import numpy as np
from support import ROOT, program, run
from training_support import examples, write_iris, write_table


def shell(script):
    return run(
        "sh",
        "-ec",
        f'mlp_train() {{ "$PROGRAM" "$@"; }}\n{script}',
        env=os.environ | {"PROGRAM": str(program())},
    )


def test_the_training_page_and_the_pytorch_example(capsys):
    write_iris("iris.csv", "held_out.csv", "big.csv")
    first, best, resumable = (shell(script) for script in examples(ROOT / "docs/training.md", "sh"))
    assert "confusion matrix" in first.stdout
    assert "over 5 folds" in best.stdout
    assert "starts from the beginning" in resumable.stderr

    script = examples(ROOT / "docs/formats.md", "python")[0]
    exec(script, {})
    assert capsys.readouterr().out == "setosa\n"


def test_the_pages_on_solvers_and_losses():
    write_iris("iris.csv")
    numbers = np.random.default_rng(0).uniform(size=(30, 5))
    write_table("claims.csv", numbers[:, :2], numbers[:, 2:], names=("rate", "exposure", "cost"))
    for page in ("solvers", "losses"):
        assert shell(examples(ROOT / f"docs/{page}.md", "sh")[0]).stdout.count("train loss") == 2

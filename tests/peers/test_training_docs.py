"""The examples in the pages on training run as they are written."""

import os

from support import ROOT, program, run
from training_support import examples, write_iris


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

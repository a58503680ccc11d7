"""The examples in the pages on training run as they are written."""

import os
import re

from sklearn.datasets import load_iris
from support import ROOT, program, run


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script):
    return run(
        "sh",
        "-ec",
        f'mlp_train() {{ "$PROGRAM" "$@"; }}\n{script}',
        env=os.environ | {"PROGRAM": str(program())},
    )


def test_the_training_page_and_the_pytorch_example(capsys):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(species=iris.target_names[iris.target])
    for name in ("iris.csv", "held_out.csv", "big.csv"):
        table.to_csv(name, index=False)
    iris.data.to_csv("new.csv", index=False)
    first, smallest, resumable = (shell(script) for script in examples("training.md", "sh"))
    assert "confusion matrix" in first.stdout
    assert "network: 15-20-1" in smallest.stderr and smallest.stderr.count("/20  loss") == 20
    assert "starts from the beginning" in resumable.stderr

    (script,) = examples("formats.md", "python")
    exec(script, {})
    assert capsys.readouterr().out == "setosa\n"

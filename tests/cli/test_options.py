"""The command line: help, the manual page, and what is said about a mistake."""

import re
import shutil

import pytest
from support import ROOT, mlp_train, run
from training_support import blobs, refusal, same_bytes, train

COMMANDS = ["", "train", "eval", "predict", "sweep", "bench"]


def flags_in_help(command):
    return re.findall(r"^  (--[a-z-]+)", mlp_train(*command.split(), "--help").stdout, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_parses(command):
    text = mlp_train(*command.split(), "-h").stdout
    example = text.split("Example:\n")[1].split()
    assert example[0] == "mlp_train" and (not command or example[1] == command)
    assert mlp_train(*example[1:], "--help").stdout == text
    assert {"--device", "--threads", "--json"} <= set(flags_in_help(command))


def test_version():
    assert re.fullmatch(r"mlp_train \d+\.\d+\.\d+\n", mlp_train("--version").stdout)


def test_the_manual_page_has_every_flag():
    page = mlp_train("--man").stdout.replace("\\-", "-")
    for command in COMMANDS:
        for flag in flags_in_help(command):
            assert re.search(rf"^\.B \\&{flag}\b", page, re.MULTILINE), flag


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_manual_page_is_clean_roff():
    assert run("groff", "-man", "-ww", "-z", input=mlp_train("--man").stdout).stderr == ""


def test_the_docs_name_only_real_flags():
    real = {flag for command in COMMANDS for flag in flags_in_help(command)}
    launchers = {"--pty", "--bind-to"}
    for page in ("data", "training", "formats", "sweeps"):
        text = (ROOT / "docs" / f"{page}.md").read_text()
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) <= real | launchers


def test_a_value_may_follow_an_equals_sign_and_columns_add_up():
    blobs()
    train("--epochs 1 --ignore x0,x1", out="first.safetensors")
    train("--epochs=9 --epochs=1 --ignore=x0 --ignore x1")
    assert same_bytes("model.safetensors", "first.safetensors")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean train?"),
        ("iris.csv", "mlp_train train --data iris.csv"),
        ("--data iris.csv", "use mlp_train train"),
        ("--json r --gradescope r", "is named by both"),
        ("train --epoch 3", "Did you mean --epochs?"),
        ("train --batch-size 3", "Did you mean --batch?"),
        ("train --learning-rate 3", "Did you mean --lr?"),
        ("train --optimiser sgd", "Did you mean --optimizer?"),
        ("--keep_going", "Did you mean --keep-going?"),
        ("eval --epochs 3", "is an option of 'mlp_train train'"),
        ("train data.csv", "unexpected 'data.csv'"),
        ("train --out", "--out needs a value"),
        ("train --out --epochs 3", "--out needs a value"),
        ("train --no-bias=1", "takes no value"),
        ("train", "--out is required"),
        ("eval", "--model is required"),
        ("predict --model m", "--data is required"),
        ("predict --model m --data d --temperature 2", "without --sample"),
        ("predict --model m --data d --sample --temperature 0", "above 0"),
        ("train --out m --lr 0.1,0.2", "use mlp_train sweep"),
        ("train --out m --loss mse --label-smoothing 0.1", "is for cross-entropy"),
        ("train --out m --hidden 1000000-1000000", "out of range"),
        ("train --out m --patience 2 --validation 0", "--validation above 0"),
    ],
)
def test_a_mistake_is_explained(command, message):
    assert message in refusal(command)


@pytest.mark.parametrize(
    "flag",
    [
        *["--epochs -1", "--epochs 1.5", "--epochs 99999999999", "--batch 0", "--seed -1", "--threads 0"],
        *["--lr nan", "--lr inf", "--lr -1", "--lr 0.1x", "--dropout 1", "--momentum 1", "--validation 1"],
        *["--hidden 0", "--hidden 8-", "--hidden 8x8", "--activation elu", "--recipe x", "--engine x"],
        *["--device gpu:", "--device gpu:-1", "--device tpu", "--scale x", "--precision f8"],
    ],
)
def test_a_bad_value_is_refused_before_the_data_is_read(flag):
    name, value = flag.split()
    message = refusal(f"train --data missing.csv --out m {flag}")
    assert f"{name} takes " in message and f"not '{value}'" in message


def test_every_setting_that_a_message_names_is_real():
    real = {flag for command in COMMANDS for flag in flags_in_help(command)}
    sources = [path for folder in ("base", "trainer") for path in (ROOT / folder).rglob("*.*")]
    named = {key for path in sources for key in re.findall(r'\bsetting\("([^"]*)"', path.read_text())}
    assert len(named) > 10 and {f"--{key}" for key in named} <= real


def test_below_the_command_no_message_spells_a_flag():
    """It would reach Python as it is. The table's help is the command's, and the two parsers read flags."""
    exempt = {"trainer/api/settings/table.h", "base/flags.h", "base/device/flags.h"}
    found = []
    for path in [*(ROOT / "base").rglob("*.*"), *(ROOT / "trainer").rglob("*.*")]:
        name = str(path.relative_to(ROOT))
        if name not in exempt and not name.startswith("trainer/cli/"):
            pieces = re.findall(r"""//.*|'(?:\\.|[^'\\\n])'|"(?:\\.|[^"\\\n])*\"""", path.read_text())
            found += [(name, text) for text in pieces if text[0] == '"' and re.search("--[a-z]", text)]
            assert not any(text[0] == '"' and "cli/" in text for text in pieces), name
    assert found == []

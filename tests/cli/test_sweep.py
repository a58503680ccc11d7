"""sweep: the same models as train, however the work is cut up or interrupted."""

import csv
import json
import os
import shutil
import signal
import statistics
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from support import mlp_train, program, run
from training_support import blobs, refusal, same_bytes, start, train, wait_for, write_table

SMALL = "--data data.csv --epochs 3 --hidden 6,8 --lr 0.01,0.1 --seed 1..3"
LONG = "--data data.csv --epochs 1000 --batch 8 --hidden 16 --lr 0.01,0.03 --seed 1..6 --threads 1"


def sweep(flags, out="runs", device="cpu", **options):
    """Runs a sweep, and returns its JSON."""
    mlp_train("sweep", *flags.split(), "--out", out, "--device", device, "--json", "sweep.json", **options)
    return json.loads(Path("sweep.json").read_text())


def results(folder="runs"):
    with open(f"{folder}/results.csv", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = [path for path in Path(folder).rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def records(folder="runs"):
    return list(Path(folder).glob("models/[!.]*.json"))


@pytest.mark.parametrize(
    "swept",
    [
        "--hidden 6,8-4 --lr 0.01,1e6,0.1 --seed 1..2",
        "--dropout 0,0.3 --optimizer sgd,adamw --clip-norm 0,0.5 --shuffle epoch,once",
        "--loss cross-entropy,brier --epochs 2,30 --lr 0.3 --patience 0,1,3",
    ],
)
def test_each_model_has_the_bytes_of_train_alone(swept, device):
    blobs()
    sweep(f"--data data.csv --epochs 3 --validation 0.2 {swept}", device=device)
    rows = results()
    assert len(rows) == np.prod(
        [2 if ".." in values else values.count(",") + 1 for values in swept.split()[1::2]]
    )
    for row in rows:
        chosen = " ".join(
            f"--{key.replace('_', '-')} {row[key]}" for key in list(row)[1 : list(row).index("status")]
        )
        diverges = row.get("lr") == "1e6"
        alone = train(f"--epochs 3 --validation 0.2 {swept} {chosen}", code=int(diverges))
        assert row["status"] == alone["status"] == ("diverged" if diverges else "ok")
        if diverges:
            assert int(row["diverged_at_step"]) == alone["diverged_at_step"]
        else:
            assert same_bytes(f"runs/models/{row['model']}.safetensors", "model.safetensors")
            assert float(row["validation_loss"]) == alone["validation_loss"]


def test_models_are_ranked_on_validation_rows_and_summarised_over_seeds():
    features, labels = blobs(rows=400)
    write_table("test.csv", features, (labels + 1) % 3)  # the worst model scores best here
    summary = sweep(f"{SMALL} --lr 0.0001,0.1 --test test.csv --plot runs/plot.svg")
    rows = results()
    ranked = sorted(rows, key=lambda row: (-float(row["validation_accuracy"]), float(row["validation_loss"])))
    assert [int(row["rank"]) for row in ranked] == list(range(1, 13))
    assert same_bytes("runs/best.safetensors", f"runs/models/{ranked[0]['model']}.safetensors")
    assert summary["best"]["test_accuracy"] < max(float(row["test_accuracy"]) for row in rows)

    assert len(summary["settings"]) == 4
    for setting in summary["settings"]:
        own = [row for row in rows if setting["flags"] == f"--hidden {row['hidden']} --lr {row['lr']}"]
        scores = [float(row["validation_accuracy"]) for row in own]
        assert setting["validation_accuracy_mean"] == pytest.approx(statistics.mean(scores))
        assert setting["validation_accuracy_std"] == pytest.approx(statistics.stdev(scores))
    assert len(ET.parse("runs/plot.svg").findall("{*}circle")) == 12


def test_a_regression_is_ranked_by_its_lowest_error():
    features = np.random.default_rng(0).normal(size=(200, 3))
    write_table("data.csv", features, 100 * features[:, 0])
    best = sweep(f"{SMALL} --lr 0.0001,0.01")["best"]
    assert best["validation_rmse"] == min(float(row["validation_rmse"]) for row in results())


def test_a_sweep_in_which_all_diverge_exits_1():
    blobs()
    sweep("--data data.csv --lr 1e6,1e7", code=1)
    assert [row["status"] for row in results()] == ["diverged"] * 2
    assert not Path("runs/best.safetensors").exists()


def test_waves_and_threads_change_nothing(device):
    blobs()
    sweep(f"{SMALL} --threads 1", out="first")
    sweep(f"{SMALL} --threads 4", device=device)
    assert contents("runs") == contents("first")


def test_after_a_kill_only_the_missing_models_are_trained():
    blobs()
    sweep(LONG, out="whole")
    process = start(f"sweep {LONG} --out runs --device cpu")
    wait_for(records, process)
    process.kill()
    process.wait()
    done = len(records())
    assert sweep(LONG)["models_trained"] == 12 - done > 0
    assert contents("runs") == contents("whole")
    assert sweep(LONG)["models_trained"] == 0

    Path("runs/models/5.safetensors").unlink()
    assert sweep(LONG)["models_trained"] == 1
    Path("runs/models/5.json").write_text("{")
    assert sweep(LONG)["models_trained"] == 1 and contents("runs") == contents("whole")


@pytest.mark.parametrize(
    "change",
    ["--epochs 4", "--seed 1..4", "--lr 0.01,0.2", "--no-bias", "--validation 0.3", "--data other.csv"]
    + ["--test other.csv", "--scale none", "--precision f64", "--json runs/results.csv"],
)
def test_another_sweep_is_refused_and_nothing_is_overwritten(change):
    blobs()
    blobs("other.csv", seed=1)
    sweep(SMALL)
    before = contents("runs")
    message = refusal(f"sweep {SMALL} --out runs {change}")
    assert ("--json would replace it" if "json" in change else "different sweep") in message
    assert contents("runs") == before


def test_someone_elses_results_are_left_alone():
    blobs()
    Path("runs").mkdir()
    Path("runs/results.csv").write_text("mine")
    assert "already holds results.csv" in refusal(f"sweep {SMALL} --out runs")
    assert contents("runs") == {Path("results.csv"): b"mine"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seed 5..1", "rises"),
        ("--lr 0.1..0.5", "whole numbers"),
        ("--seed 0..18446744073709551615", "at most 100000 models"),
        ("--seed 1..1000 --epochs 1..1000", "at most 100000 models"),
        ("--lr 0.1,,0.2", "no empty entry"),
        ("--lr 0.1,0.1", "each value once"),
        ("--lr 0.1,x", "not 'x'"),
        ("--loss mse,brier", "cannot rank both"),
        ("--validation 0", "above 0"),
        ("--json missing/sweep.json", "does not exist"),
    ],
)
def test_a_bad_sweep_is_refused_before_its_folder_is_made(flags, cause):
    blobs()
    assert cause in refusal(f"sweep --data data.csv --out runs {flags}")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "variables",
    [("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")],
)
def test_ranks_take_their_share_and_the_last_writes_the_results(variables, device):
    blobs()
    sweep(SMALL, out="whole")
    for done, rank in enumerate("201", 1):
        assert not Path("runs/results.csv").exists()
        environment = os.environ | dict(zip(variables, (rank, "3", rank), strict=True))
        mlp_train("sweep", *SMALL.split(), "--out", "runs", "--device", device, env=environment)
        assert len(records()) == 4 * done
    assert contents("runs") == contents("whole")


def test_a_batch_script_without_srun_is_one_rank():
    blobs()
    assert sweep(SMALL, env=os.environ | {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"})["models_trained"] == 12


@pytest.mark.parametrize(("rank", "models"), [("0", 12), ("1", 3)])
def test_a_sweep_from_an_interactive_slurm_shell_trains_every_model(rank, models):
    """As under nohup, with no terminal. Only rank 0 can be that shell's own."""
    blobs()
    slurm = os.environ | {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}
    mlp_train(
        "sweep", *SMALL.split(), "--out", "runs", "--device", "cpu", env=slurm, stdin=subprocess.DEVNULL
    )
    assert len(records()) == models


def mpirun(ranks, *command):
    if not shutil.which("mpirun") or "Open MPI" not in run("mpirun", "--version").stdout:
        pytest.skip("needs Open MPI's mpirun")
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks), *map(str, command)]


def test_mpirun_gives_a_single_processs_bytes():
    blobs()
    sweep(SMALL, out="whole")
    done = run(*mpirun(2, program(), "sweep", *SMALL.split(), "--out", "runs", "--device", "cpu"))
    assert done.stderr.count("12 models, 6 to train") == 2
    assert contents("runs") == contents("whole")


def test_a_killed_rank_is_made_up_for_by_any_number_of_ranks():
    blobs()
    command = [program(), "sweep", *LONG.split(), "--out", "runs", "--device", "cpu"]
    noting_pid = ["sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh"]
    launcher = subprocess.Popen(mpirun(2, *noting_pid, *command), stderr=subprocess.DEVNULL)
    wait_for(Path("runs/models/2.json").exists, launcher)
    os.kill(int(Path("pid1").read_text()), signal.SIGKILL)
    assert launcher.wait() != 0 and not Path("runs/results.csv").exists()

    run(*mpirun(3, *command))
    sweep(LONG, out="whole")
    assert contents("runs") == contents("whole")

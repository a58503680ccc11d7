"""Compares us with default CatBoost, LightGBM and scikit-learn's MLP on the same splits of some tables.

Each CSV file, gzipped or not, is a table. Its target is its last column, unless a targets.json in the folder
maps the file's name to another. The error is the log-loss, or the RMSE for regression.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import compose, impute, metrics, model_selection, neural_network, pipeline, preprocessing
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parent.parent
FEW_CLASSES = 20

# Takes the training rows, their targets and the test rows. Gives probabilities, or values.
Learner = Callable[[pd.DataFrame, pd.Series, pd.DataFrame], Any]


def regresses(y: pd.Series) -> bool:
    return y.dtype.kind in "if" and y.nunique() > FEW_CLASSES


def answers(model: Any, x: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> Any:
    model.fit(x, y)
    return model.predict(test) if regresses(y) else model.predict_proba(test)


def cat_boost(threads: int, x: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> Any:
    kind = catboost.CatBoostRegressor if regresses(y) else catboost.CatBoostClassifier
    texts = list(x.select_dtypes("category"))
    x, test = (rows.assign(**{name: rows[name].cat.codes for name in texts}) for rows in (x, test))  # no NaN
    model = kind(cat_features=texts, thread_count=threads, verbose=0, allow_writing_files=False)
    return answers(model, x, y, test)


def light_gbm(threads: int, x: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> Any:
    kind = lightgbm.LGBMRegressor if regresses(y) else lightgbm.LGBMClassifier
    return answers(kind(n_jobs=threads, verbose=-1), x, y, test)


def scikit_learn(x: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> Any:
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    texts = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=256, sparse_output=False)
    columns = compose.make_column_transformer((texts, list(x.select_dtypes("category"))), remainder=numbers)
    network = neural_network.MLPClassifier(random_state=0)
    if regresses(y):
        regressor = neural_network.MLPRegressor(random_state=0)
        network = compose.TransformedTargetRegressor(regressor, transformer=preprocessing.StandardScaler())
    return answers(pipeline.make_pipeline(columns, network), x, y, test)


def ours(program: Path, recipe: str, running: str) -> Learner:
    """The time includes writing and reading CSV files, which the peers are spared."""

    def learn(x: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            x.assign(target=y).to_csv(f"{folder}/train.csv", index=False)
            test.to_csv(f"{folder}/test.csv", index=False)
            loss, extra = ("mse", "") if regresses(y) else ("cross-entropy", "--probabilities")
            texts = ",".join(x.select_dtypes("category"))  # which the peers are told too
            named = f"--categorical {texts}" if texts else ""
            for command in (
                f"train --data train.csv --recipe {recipe} --loss {loss} {named} --out model",
                f"predict --data test.csv --model model --json answers.json {extra}",
            ):
                words = f"{command} {running}".split()
                done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
                if done.returncode != 0:
                    raise SystemExit(done.stderr)
            answered = json.loads(Path(folder, "answers.json").read_text())
        return answered["predictions" if regresses(y) else "probabilities"]

    return learn


def read(path: Path, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(path, skipinitialspace=True)
    table = table.dropna(subset=(target := target or table.columns[-1]))
    y = table.pop(target)
    if not regresses(y):
        y = pd.Series(np.unique(y, return_inverse=True)[1], y.index).map("class {:05}".format)
        y = y[y.map(y.value_counts()) >= 4]  # a rarer class cannot be in both splits
    x = table.loc[y.index].set_axis([f"x{i}" for i in range(table.shape[1])], axis=1)
    return x.astype({name: "category" for name in x if x[name].dtype.kind not in "if"}), y


def measure(learner: Learner, x: pd.DataFrame, y: pd.Series, splits: int) -> tuple[float, float]:
    """The mean error, and the mean seconds to train and predict."""
    errors, start = [], time.perf_counter()
    for seed in range(splits):
        x_train, x_test, y_train, y_test = model_selection.train_test_split(
            x, y, test_size=0.25, random_state=seed, stratify=None if regresses(y) else y
        )
        error = metrics.root_mean_squared_error if regresses(y) else metrics.log_loss
        errors.append(error(y_test, learner(x_train, y_train, x_test)))
    return float(np.mean(errors)), (time.perf_counter() - start) / splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=3, help="how many 75/25 splits (default 3)")
    parser.add_argument("--program", type=Path, default=ROOT / "mlp_train")
    parser.add_argument("--threads", type=int, default=1, help="for each learner (default 1)")
    parser.add_argument("--device", default="cpu", help="ours (default cpu)")
    options = parser.parse_args()
    paths = sorted([*options.folder.glob("*.csv"), *options.folder.glob("*.csv.gz")])
    if not paths:
        parser.error(f"{options.folder} holds no CSV file")
    named = options.folder / "targets.json"
    targets = json.loads(named.read_text()) if named.exists() else {}
    program = options.program.resolve()
    running = f"--threads {options.threads} --device {options.device}"
    threadpool_limits(options.threads)
    learners: dict[str, Learner] = {
        "CatBoost": partial(cat_boost, options.threads),
        "LightGBM": partial(light_gbm, options.threads),
        "scikit-learn": scikit_learn,
        "train": ours(program, "auto", running),
        "best": ours(program, "best", running),
    }
    warnings.filterwarnings("ignore", message="Stochastic Optimizer")  # the default stops before it converges

    def show(name: str, cells: Any) -> None:
        print(f"{name:24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)

    show("error over CatBoost's", learners)
    results = []
    for path in paths:
        x, y = read(path, targets.get(path.name))
        row = np.array([measure(learner, x, y, options.splits) for learner in learners.values()])
        row[:, 0] /= row[0, 0]
        results.append(row)
        show(path.name.split(".")[0], (f"{ratio:.3f} in {seconds:5.2f} s" for ratio, seconds in row))
    means = np.exp(np.log(results).mean(0))
    show("geometric mean", (f"{ratio:.3f} in {seconds:5.2f} s" for ratio, seconds in means))
    show("time over CatBoost's", (f"{seconds / means[0, 1]:.2f}" for _, seconds in means))


if __name__ == "__main__":
    main()

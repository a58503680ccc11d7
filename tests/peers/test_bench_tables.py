"""make bench-tables."""

import sys
from pathlib import Path

import pandas as pd
from sklearn import datasets
from support import ROOT, program, run


def test_each_learner_is_measured_on_each_table():
    datasets.load_wine(as_frame=True).frame.to_csv("wine.csv.gz", index=False)
    diabetes = datasets.load_diabetes(as_frame=True).frame
    diabetes.assign(sex=pd.Series(diabetes.sex > 0).map({True: "f", False: "m"})).iloc[:, ::-1].to_csv(
        "diabetes.csv", index=False
    )
    Path("targets.json").write_text('{"diabetes.csv": "target"}')
    lines = run(
        sys.executable, ROOT / "bench/tables.py", ".", "--splits", 1, "--program", program()
    ).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["error", "diabetes", "wine", "geometric", "time"]
    catboost, lightgbm, _, plain, best = map(float, lines[1].split()[1::4])
    assert catboost == 1 and 0.8 < lightgbm < 1.2 and 0.7 < plain < 1.05 and 0.7 < best < 1.05

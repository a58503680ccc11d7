"""Python reads the table of settings, and hears of them by its own names."""

import numpy as np
import pytest
from mlp_train import MLPClassifier
from mlp_train._library import Settings

X, Y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2


def test_the_library_knows_every_parameter():
    switches = {"no_bias": None, "as_is": None, "early_stopping": None}
    own = {"verbose", "warm_start"}  # the package reads these
    Settings({name: "1" for name in MLPClassifier().get_params() if name not in own} | switches)
    with pytest.raises(ValueError, match=r"max_itr is not a setting .* Did you mean max_iter\?"):
        Settings({"max_itr": "1"})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"recipe": "best"}, "^recipe='best' needs 40 rows"),
        ({"folds": 50}, "^folds=50 needs as many rows"),
        (
            {"patience": 2, "validation_fraction": 0},
            "^patience .* validation_fraction above",
        ),
        ({"activation": "--epochs"}, "not '--epochs'"),
        ({"ignore": ["a--lr"]}, '^X: ignore: there is no column "a--lr"'),
    ],
)
def test_a_message_names_parameters_and_leaves_the_users_text_alone(parameters, message):
    with pytest.raises(ValueError, match=message):
        MLPClassifier(**parameters).fit(X, Y)

"""The mistakes that the cases must catch, as edits to the real source.

Each names the case that must fail, and a pattern that the message must match. The message must also name
the file that was edited. A section is edited as a kernel file of its own, which then takes its place.
"""

from edits import of
from wrong_addresses import ADDRESSES
from wrong_launches import LAUNCHES
from wrong_races import RACES
from wrong_values import VALUES

WRONG = RACES + ADDRESSES + LAUNCHES + VALUES

# These are in the training step, which takes long to compile. So all are planted in one copy of the file,
# and PLANTED is true for the one that a run asks for.
step = of("mlp_train.cu")
FUSED_UPDATE = "CHECKED(momentumStep(model.weights, model.velocity, model.gradients, kParameters,"
EACH_TENSOR = "CHECKED(momentumStep(model.weights + tensor.offset,"
WRONG_STEPS = [
    step(
        "W2 updated before dH is computed",
        5,
        "movement of W1.*after W2 has been updated",
        "CHECKED(gemm(Layout::kABt,",
        "const int at = kTensors[2].offset; if (PLANTED) CHECKED(momentumStep(model.weights + at,"
        "model.velocity + at, model.gradients + at, kParameters - at, kRate, kMomentum));"
        "CHECKED(gemm(Layout::kABt,",
        FUSED_UPDATE,
        "if (PLANTED) CHECKED(momentumStep(model.weights, model.velocity, model.gradients,"
        "kTensors[2].offset, kRate, kMomentum)); else " + FUSED_UPDATE,
    ),
    step(
        "biases never updated",
        5,
        "b1 is never updated",
        'range("step");',
        'range("step"); if (PLANTED) path = kUnfused;',
        EACH_TENSOR,
        "if (tensor.rows > 1 || !PLANTED) " + EACH_TENSOR,
    ),
    step(
        "biases never updated, unfused alone",
        8,
        "b1 is never updated",
        EACH_TENSOR,
        "if (tensor.rows > 1 || !PLANTED) " + EACH_TENSOR,
    ),
]

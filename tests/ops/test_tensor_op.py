"""The general tensor operation against NumPy, and the same bits on every path."""

import numpy as np
import pytest
from scipy.stats import norm
from served import Refused

gpu = pytest.mark.gpu
PATHS = ["threads", "task", "emulator", pytest.param("gpu", marks=gpu), pytest.param("graph", marks=gpu)]
FLOATS = [np.float32, np.float64]


def clip(gradient, squares, limit):
    return gradient * np.minimum(limit / (np.sqrt(squares) + 1e-6), 1)


# name: the inputs' types (None for the output's), the function, the reduction
OPERATIONS = {
    "fill": ([], lambda: 1.0, None),
    "square": ([None], np.square, None),
    "gelu-backward": ([None, None], lambda z, g: g * (norm.cdf(z) + z * norm.pdf(z)), None),
    "clip": ([None, None, None], clip, None),
    "sum": ([None], lambda x: x, np.sum),
    "min": ([None], lambda x: x, np.min),
    "max": ([None], lambda x: x, np.max),
    "byte-variance": ([np.uint8, None], lambda x, mean: (x - mean) ** 2, np.sum),
    "sum-clip": ([np.float32, None, None], clip, np.sum),
}


def memory_of(view):
    return (view if view.base is None else view.base).ravel(order="K")


def fields(view):
    memory = memory_of(view)
    first = (view.ctypes.data - memory.ctypes.data) // view.itemsize if view.size else 0
    return memory, first, np.array(view.shape, np.int64), np.array(view.strides, np.int64) // view.itemsize


def apply(server, name, out, *inputs, alpha=1.0, beta=0.0):
    """The output afterwards. Whatever lies between its elements must be untouched."""
    described = [field for view in (out, *inputs) for field in fields(view)]
    memory = server.ask(out.dtype, name, out.dtype.name, [alpha, beta], *described).copy()
    view = np.ndarray(out.shape, out.dtype, memory, described[1] * out.itemsize, out.strides)
    result = view.copy()
    view[...] = out
    assert memory.tobytes() == described[0].tobytes()
    return result


def random_view(rng, shape, dtype, dense):
    """Unless dense, it is transposed, offset, stepped and reversed at random."""
    order = np.arange(len(shape)) if dense else rng.permutation(len(shape))
    steps = [1 if dense else int(rng.choice([1, 1, 2, -1])) for _ in shape]
    starts = [0 if dense else int(rng.integers(2)) for _ in shape]
    sizes = [starts[axis] + shape[axis] * abs(steps[axis]) for axis in order]
    memory = rng.uniform(0.1, 255 if dtype == np.uint8 else 3, sizes).astype(dtype)
    view = memory.transpose(np.argsort(order))[(..., *(slice(start, None) for start in starts))]
    return view[(..., *(slice(None, None, step) for step in steps))]


def check(ops_on, path, name, out, inputs, alpha=1.0, beta=0.0):
    _, function, reduction = OPERATIONS[name]
    terms = function(*(view.astype(np.float64) for view in inputs))
    shape = np.broadcast_shapes(out.shape, np.shape(terms))
    kept = (1,) * (len(shape) - out.ndim) + out.shape
    want = np.broadcast_to(terms, shape)
    if reduction:
        want = reduction(want.astype(np.longdouble), tuple(i for i, size in enumerate(kept) if size == 1))
    want = alpha * want.reshape(out.shape) + (beta * out.astype(np.float64) if beta else 0)

    got = apply(ops_on("cpu"), name, out, *inputs, alpha=alpha, beta=beta)
    tolerance = 16 * np.finfo(out.dtype).eps
    np.testing.assert_allclose(got, want, tolerance, tolerance, equal_nan=False)
    assert apply(ops_on(path), name, out, *inputs, alpha=alpha, beta=beta).tobytes() == got.tobytes()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", OPERATIONS)
def test_random_shapes_and_strides_follow_numpy(ops_on, path, name):
    types, _, reduction = OPERATIONS[name]
    rng = np.random.default_rng(list(name.encode()))
    for trial in range(40):
        dtype = FLOATS[trial % 2]
        kept = [int(size) for size in rng.integers(1, 5, rng.integers(5))]
        axes = [(size, size) for size in kept]
        if reduction:
            longest = 12000 if np.prod(kept) < 20 else 200
            for size in [rng.integers(2, 6), rng.integers(2, rng.choice([10, longest]))][rng.integers(3) :]:
                axes.insert(rng.integers(len(axes) + 1), (int(size), 1))
        shape = [size for size, _ in axes]
        dense = rng.random() < 0.3
        inputs = []
        for kind in types:
            own = [1 if inputs and rng.random() < 0.3 else size for size in shape]
            own = own[rng.integers(len(own) + 1) :] if inputs else own
            inputs.append(random_view(rng, own, kind or dtype, dense))
        out = random_view(rng, [size for _, size in axes], dtype, dense)
        beta = rng.choice([0, 1, 0.25])
        if beta == 0:
            out[...] = np.nan  # so a result that read it is NaN
        check(ops_on, path, name, out, inputs, rng.choice([1, 0.75]), beta)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "count", "beta"),
    [("fill", 2048, 0), ("square", 4096, 0), ("square", 4096, 2), ("clip", 270001, 0), ("clip", 6144, 1)],
)
def test_the_flat_path(ops_on, path, dtype, name, count, beta):
    rng = np.random.default_rng(count)
    inputs = [random_view(rng, [count], dtype, True) for _ in OPERATIONS[name][0]]
    out = random_view(rng, [count], dtype, True) if beta else np.full(count, np.nan, dtype)
    check(ops_on, path, name, out, inputs, 0.5, beta)


def ordered_sum(terms):
    """The order that long_sum.h documents."""
    padded = np.pad(terms, (0, -len(terms) % 4096)).reshape(-1, 32, 128)
    lanes = np.zeros_like(padded[:, 0])
    for row in range(32):
        lanes += padded[:, row]
    while lanes.shape[1] > 1:
        lanes = lanes[:, 0::2] + lanes[:, 1::2]
    return lanes[0, 0] if len(lanes) == 1 else ordered_sum(lanes[:, 0])


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("count", [2, 126, 128, 130, 4096, 4098, 203530])
def test_the_order_depends_on_the_length_alone(ops_on, path, count):
    terms = np.random.default_rng(count).normal(size=count).astype(np.float32)
    layouts = [
        (terms, ()),
        (np.stack([terms] * 3), (3, 1)),
        (np.stack([terms] * 3, axis=1), (3,)),
        (np.asfortranarray(terms.reshape(2, -1)), ()),
    ]
    for view, shape in layouts:
        assert (apply(ops_on(path), "sum", np.zeros(shape, np.float32), view) == ordered_sum(terms)).all()


@pytest.mark.parametrize("path", ["threads", "emulator", pytest.param("graph", marks=gpu)])
def test_a_sum_of_three_rounds(ops_on, path):
    terms = np.random.default_rng(3).random(4096 * 4096 + 5, np.float32)
    assert apply(ops_on(path), "sum", np.zeros((), np.float32), terms) == ordered_sum(terms)


@pytest.mark.parametrize("path", PATHS)
def test_nan_is_kept_and_empty_tensors_work(ops_on, path):
    values = np.ones((300, 300))
    np.fill_diagonal(values[::7, ::7], np.nan)
    for name, start in [("sum", 0), ("min", np.inf), ("max", -np.inf)]:
        got = apply(ops_on(path), name, np.zeros((300, 1)), values)
        assert (np.isnan(got[:, 0]) == (np.arange(300) % 7 == 0)).all()
        assert (apply(ops_on(path), name, np.ones(3), np.ones((0, 3))) == start).all()
        assert apply(ops_on(path), name, np.ones(0), np.ones((3, 0))).size == 0
    assert apply(ops_on(path), "square", np.ones(0), np.ones(0)).size == 0


@pytest.mark.parametrize(
    ("name", "out", "values", "message"),
    [
        ("sum", np.ones(4), np.ones((2, 3)), r"\(4\) \(2, 3\) cannot broadcast"),
        ("square", np.ones(3), np.ones((2, 3)), "too small"),
        ("sum", np.ones(()), np.ones((2, 3, 4)).T, "2 reduced"),
        ("square", np.ones((2,) * 5), np.ones((2,) * 5).T, "4 kept"),
    ],
)
def test_impossible_shapes_are_refused(ops_on, name, out, values, message):
    with pytest.raises(Refused, match=message):
        apply(ops_on("cpu"), name, out, values)

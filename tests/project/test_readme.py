"""The README's commands run as they are written, and every link in the docs leads somewhere."""

import re
from pathlib import Path

import pytest
from support import ROOT, program, run
from training_support import examples, write_iris

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def shell(script):
    """The program is already built, and these are the tests, so make only says what it would do."""
    if not Path("mlp_train").exists():
        Path("mlp_train").symlink_to(program().resolve())
    dry_make = 'root=$1; make() { command make -n -C "$root" "$@" > /dev/null; }'
    return run("sh", "-ec", f"{dry_make}\n{script}", "sh", ROOT)


def test_the_first_screen_shows_the_real_output():
    assert shell(examples(README, "sh")[0]).stdout == examples(README, "text")[0]


def test_the_examples_run():
    write_iris("iris.csv")
    own_data, smallest = (shell(script) for script in examples(README, "sh")[1:])
    assert Path("answers.csv").read_text().splitlines()[1].startswith("setosa,")
    assert len(Path("runs/results.csv").read_text().splitlines()) == 1 + 20
    assert "microseconds a step" in own_data.stdout
    assert "network: 15-20-1" in smallest.stderr and smallest.stderr.count("/20  loss") == 20


@pytest.mark.slow  # it needs PyTorch
def test_pytorch_loads_the_example_model():
    write_iris("iris.csv")
    shell(examples(README, "sh")[1].splitlines()[0])
    (script,) = examples(README, "python")
    names = {}
    exec(script, names)
    assert names["model"](names["torch"].zeros(1, 4)).shape == (1, 3)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(README))

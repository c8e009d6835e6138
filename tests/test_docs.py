"""Every example in the manual runs, in order, beside a copy of configs/, and prints what it says.

A block whose first line is `# name.ext` is saved as that file. The `forebench` lines of an `sh`
block are run, as is a `yaml` block with `datasets`. A page's `python` blocks are one script.

An `output` block states what the example before it prints. Its lines must be found there in order,
though other lines may lie between. Spacing and wrapping are ignored, and `...` stands for any text.
"""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")
END_OF_BLOCK = "\f"


@dataclass
class Example:
    file: tuple[str, str] | None = None
    commands: list[list[str]] = field(default_factory=list)
    python: str = ""
    expected: str = ""


def examples(page):
    found = []
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "output":
            found[-1].expected += text
        elif named := FILE_NAME.match(text):
            found.append(Example(file=(named[1], text[named.end() :])))
        elif language == "yaml" and re.search(r"^datasets:", text, re.MULTILINE):
            found.append(Example(("example.yaml", text), [["run", "example.yaml", "--no-report"]]))
        elif language == "python":
            found.append(Example(python=text))
        elif language == "sh":
            lines = text.replace("\\\n", "").splitlines()
            ours = (line for line in lines if line.startswith("forebench "))
            found.append(Example(commands=[shlex.split(line, comments=True)[1:] for line in ours]))
    return found


def first_line_missing(expected, printed):
    """The first expected line that was not printed after the ones before it, or None."""
    rest = " ".join(printed.split())
    for line in filter(str.strip, expected.splitlines()):
        pattern = ".*?".join(map(re.escape, " ".join(line.split()).split("...")))
        if not (match := re.search(rf"(?<!\S){pattern}(?!\S)", rest)):
            return line
        rest = rest[match.end() :]
    return None


def run_python(blocks):
    """What each block prints, when all are run as one script."""
    script = f"\nprint({END_OF_BLOCK!r})\n".join(blocks)
    Path("examples_of_the_page.py").write_text(script, encoding="utf-8")
    command = [sys.executable, "-X", "utf8", "examples_of_the_page.py"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout.split(END_OF_BLOCK)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda p: p.name)
def test_the_examples_run_and_print_what_the_page_says(page, forebench):
    shutil.copytree(CHECKOUT / "configs", "configs")
    results, in_python = [], []
    for example in examples(page):
        if example.file:
            Path(example.file[0]).parent.mkdir(parents=True, exist_ok=True)
            Path(example.file[0]).write_text(example.file[1], encoding="utf-8")
        if example.python:
            in_python.append(example)
        else:
            results.append((example, "".join(forebench(*c).output for c in example.commands)))
    if in_python:
        results += zip(in_python, run_python([e.python for e in in_python]), strict=True)
    for example, printed in results:
        missing = first_line_missing(example.expected, printed)
        assert missing is None, f"{page.name} says {missing!r}, but it printed:\n{printed}"


@pytest.mark.parametrize(
    ("expected", "missing"),
    [
        ("1 ets 0.95\nets leads by 4%", None),
        ("1 ets 0.9...\nets ... 4%", None),
        ("1 ets 0.9", "1 ets 0.9"),
        ("2 naive\n1 ets", "1 ets"),
    ],
)
def test_a_wrong_number_or_order_is_noticed(expected, missing):
    printed = "1   ets    0.95\n2   naive  1.20\nets leads\nby 4%\n"
    assert first_line_missing(expected, printed) == missing


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert command in (CHECKOUT / ".ci/run").read_text()

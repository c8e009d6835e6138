"""Every example in the manual runs, in order, beside a copy of configs/."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")


def examples(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(text):
            yield "file", (named[1], text[named.end() :])
        elif language == "yaml" and re.search(r"^datasets:", text, re.MULTILINE):
            yield "file", ("example.yaml", text)
            yield "command", ["run", "example.yaml", "--no-report"]
        elif language == "python":
            yield "python", text
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("forebench "):
                    yield "command", shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, forebench):
    shutil.copytree(CHECKOUT / "configs", "configs")
    script = ""
    for kind, example in examples(page):
        if kind == "file":
            Path(example[0]).parent.mkdir(parents=True, exist_ok=True)
            Path(example[0]).write_text(example[1], encoding="utf-8")
        elif kind == "command":
            forebench(*example)
        else:
            script += example
    Path("examples_of_the_page.py").write_text(script, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "examples_of_the_page.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert command in (CHECKOUT / ".ci/run").read_text()

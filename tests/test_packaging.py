"""The installed product runs from another folder, with nothing from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
CONFIG = "datasets: [ny_births]\nmodels: [naive, seasonal_naive]\n"


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_a_built_in_dataset(checkout, here, route):
    source = here / "source"
    shutil.copytree(checkout / "bench", source / "bench")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(checkout / name, source)
    if route == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, source], check=True)
        (package,) = here.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            subprocess.run([*git, *step], check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", "site", package], check=True)

    (here / "a.yaml").write_text(CONFIG)
    env = os.environ | {"PYTHONPATH": str(here / "site")}
    where = [sys.executable, "-c", "import bench; print(bench.__file__)"]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(here / "site"))
    subprocess.run([sys.executable, "site/bin/forebench", "run", "a.yaml"], env=env, check=True)
    assert "seasonal_naive" in (here / "results/a/report.html").read_text(encoding="utf-8")

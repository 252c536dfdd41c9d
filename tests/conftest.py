import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from pipelines.cli import app
from tests.towns import Town

# The workers already fill the cores, and threads that wait for one another would only slow them.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that mostly wait for Dagster's daemon go first, so that the others fill their pauses."""
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.name not in ("test_cluster.py", "test_ui.py"))


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path / "town")


@pytest.fixture
def cli():
    """The command line, in this process."""
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("ARTERIAL_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not at {folder}; set ARTERIAL_DATA")
    return folder


def program(name):
    """A system program's path. Without it a test skips, but in CI it fails."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()

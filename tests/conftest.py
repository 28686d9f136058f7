import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

# Every run tries the same examples. Compiling is slow, so a failure is not shrunk.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
os.environ.setdefault("WORKBENCH_CACHE", str(Path(__file__).parent.parent / ".pytest_cache"))
os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every optional tool, so there a skip means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("WORKBENCH_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which CI forbids: {report.longrepr}"
    return report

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


@pytest.fixture(autouse=True)
def each_pass_verified_and_replayed(request, monkeypatch):
    """`wb.lower` trusts the built-in passes and their record. The tests do not."""
    from workbench.rewrite.blueprints import Blueprint
    from workbench.rewrite.pipelines import _Draft

    def run(draft, each, trusting=_Draft.run):
        trusting(draft, each)
        draft.verify()
        if (stage := draft.stages[-1]).rewrites:
            assert outline(stage.module) == outline(draft.module), f"the record of {stage.name}"

    def outline(module):
        return [
            (*op[:6], {key: id(value) for key, value in (op.attributes or {}).items()})
            for op in Blueprint.of(module).walk()
        ]

    if "as_users_lower" not in request.keywords:
        monkeypatch.setattr(_Draft, "run", run)

"""The fixtures. No two processes share a port or a file, so xdist needs nothing more."""

from collections.abc import Generator, Iterator

import pytest

from .cluster import Cluster
from .model import MinimqError


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("minimq_flags", "flags of `minimq up`, for every cluster", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "minimq(*flags): flags for the `minimq` fixture's cluster")


@pytest.fixture
def minimq(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Cluster]:
    """A cluster for this test alone. Sets NAMESRV_ADDR, ROCKETMQ_ENDPOINTS and MINIMQ_URL."""
    marker = request.node.get_closest_marker("minimq")
    flags = [*request.config.getini("minimq_flags"), *(marker.args if marker else ())]
    with Cluster.start(*flags) as cluster:
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="session")
def minimq_session(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """One cluster for the session or xdist worker, for clients that outlive a test."""
    with Cluster.start(*pytestconfig.getini("minimq_flags")) as cluster:
        yield cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown":
        fixtures = getattr(item, "funcargs", {}).values()
        for cluster in {value for value in fixtures if isinstance(value, Cluster)}:
            report.sections.append(("minimq report", _describe(cluster)))
    return report


def _describe(cluster: Cluster) -> str:
    try:
        return cluster.report()
    except MinimqError as error:
        return str(error)

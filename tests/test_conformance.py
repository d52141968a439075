"""Our own providers under the suite that we give to others."""

import subprocess
import sys
from functools import partial

import pytest

from judgevet import AsyncHTTPSystemOneAdapter, HTTPSystemOneAdapter, JevServiceError, RetryPolicy, SpendCap, wrap
from judgevet.local import LocalProvider
from judgevet.testing import AsyncFakeSystemOnePort, FakeMediaSystemOnePort, FakeSystemOnePort
from judgevet.testing.conformance import BaseAsyncProviderConformance, BaseProviderConformance
from tests.support import NOUL, free_port, serving, write


@pytest.fixture(scope="module")
def url():
    with serving("--provider", "judgevet.testing:FakeMediaSystemOnePort") as server:
        yield server.url


class TestFake(BaseProviderConformance):
    @pytest.fixture(params=[FakeSystemOnePort, FakeMediaSystemOnePort])
    def provider_port(self, request):
        return wrap(request.param(), spend_cap=SpendCap(9))

    @pytest.fixture
    def failing_port(self):
        return FakeSystemOnePort(error=JevServiceError("down"))


class TestAsyncFake(BaseAsyncProviderConformance):
    @pytest.fixture
    def provider_port(self):
        return AsyncFakeSystemOnePort()


class TestHTTP(BaseProviderConformance):
    @pytest.fixture
    def provider_factory(self, url):
        return partial(HTTPSystemOneAdapter, base_url=url)

    @pytest.fixture
    def failing_port(self):
        return HTTPSystemOneAdapter(base_url=f"http://127.0.0.1:{free_port()}", retry=RetryPolicy(1))


class TestAsyncHTTP(BaseAsyncProviderConformance):
    @pytest.fixture
    def provider_port(self, url):
        return AsyncHTTPSystemOneAdapter(base_url=url)


class TestLocal(BaseProviderConformance):
    @pytest.fixture
    def provider_port(self):
        return LocalProvider()


def test_a_fake_is_fixed_by_its_seed():
    first, again, other = (FakeSystemOnePort(seed).system_one("text", NOUL, "m") for seed in (1, 1, 2))
    assert first == again != other


BROKEN = """
import pytest
from judgevet import NoulAnswer
from judgevet.testing import FakeSystemOnePort, conformance

class TestBroken(conformance.BaseProviderConformance):
    @pytest.fixture
    def provider_port(self):
        return FakeSystemOnePort(answers={"team": NoulAnswer(1)})
"""


def test_the_suite_fails_a_provider_that_answers_wrongly(folder):
    done = subprocess.run([sys.executable, "-m", "pytest", write("test_it.py", BROKEN)], capture_output=True, text=True)
    assert (done.returncode, "is not a choice answer" in done.stdout) == (1, True)

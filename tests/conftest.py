import os

import pytest
from hypothesis import settings

from tests.support import NOUL, Service, floor, write

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

# Some fixtures call the hub's client themselves, and it overflows on a timeout of years.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"

OURS = (
    "JEV_API__",
    "TYPESAFE_",
    "ANTHROPIC_",
    "GEMINI_",
    "JUDGEVET_CHAT",
    "OPENAI_",
    "OPENROUTER_",
    "AI_GATEWAY_",
    "JUDGEVET_SERVER",
    "JUDGEVET_DEBUG",
    "NO_COLOR",
)


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch):
    """No test may reach a real service with the developer's key."""
    for name in [name for name in os.environ if name.startswith(OURS)]:
        monkeypatch.delenv(name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, holding one Noul question and a policy that wants 0.8."""
    monkeypatch.chdir(tmp_path)
    write("q.json", NOUL)
    write("p.json", floor(0.8))
    return tmp_path


@pytest.fixture
def service(folder, monkeypatch):
    """A loopback service that stands in for the default provider."""
    running = Service()
    monkeypatch.setenv("TYPESAFE_BASE_URL", running.url)
    monkeypatch.setenv("TYPESAFE_API_KEY", "sk-secret-key")
    yield running
    running.close()

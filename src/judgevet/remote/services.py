"""The services that judgevet knows. A new one that speaks one of these dialects is one more row."""

from msgspec.structs import replace

from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError
from judgevet.media import MediaCapabilities
from judgevet.providers.environment import setting
from judgevet.remote import images
from judgevet.remote.chat.services import CHAT_SERVICES
from judgevet.remote.openai import Decisions
from judgevet.remote.service import ANY_IMAGE, Service
from judgevet.remote.systemone import SystemOne

_PNG_OR_JPEG = MediaCapabilities(("image/png", "image/jpeg"))

SERVICES = {
    "typesafe": Service(
        "https://api.typesafe.ai",
        "jev-latest",
        key_variables=("JEV_API__KEY", "TYPESAFE_API_KEY"),
        url_variables=("JEV_API__BASE_URL", "TYPESAFE_BASE_URL"),
        model_variables=("JEV_API__DEFAULT_MODEL", "TYPESAFE_DEFAULT_MODEL"),
        media=_PNG_OR_JPEG,
        dollars_per_million_tokens=0.042,
        chat_twin="chat",
    ),
    "openrouter": Service(
        "https://openrouter.ai/api",
        "jev-latest",
        key_variables=("OPENROUTER_API_KEY",),
        url_variables=("OPENROUTER_BASE_URL",),
        media=_PNG_OR_JPEG,
        chat_twin="openrouter-chat",
    ),
    "vercel": Service(
        "https://ai-gateway.vercel.sh/typesafe",
        "typesafe-ai/jev",
        key_variables=("AI_GATEWAY_API_KEY",),
        url_variables=("AI_GATEWAY_BASE_URL",),
        chat_twin="chat",
    ),
    "ollama": Service(
        "http://localhost:11434",
        "nimble",
        dialect=SystemOne(images.as_shared_base64, strict=True),
        media=ANY_IMAGE,
        max_questions=64,
        max_labels=26,
        plain_descriptions=True,
        blank_names=False,
        timeout_seconds=180.0,  # loading the model can take longer than the usual 30
        chat_twin="ollama-chat",
    ),
    "llamacpp": Service(
        "http://127.0.0.1:8080",
        "jev-latest",
        dialect=SystemOne(images.as_shared_data_urls, strict=True),
        media=MediaCapabilities(_PNG_OR_JPEG.image_types, max_images=8),
        timeout_seconds=180.0,
        chat_twin="chat",
    ),
    "openai": Service(
        "https://api.openai.com",
        "gpt-6-luna",
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL",),
        dialect=Decisions(),
        media=ANY_IMAGE,
        max_questions=400,
        chat_twin="openai-chat",
    ),
    **CHAT_SERVICES,
}


def service_named(name: str, base_url: str | None = None) -> Service:
    """At a vendor's host, "chat" is that vendor's row, which knows what would otherwise be dropped or cut."""
    if name not in SERVICES:
        hint = suggestion(name, SERVICES) or f"; choose one of {', '.join(SERVICES)}"
        raise ConfigurationError(f"there is no remote provider {name!r:.40}{hint}")
    named = SERVICES[name]
    own_url = setting(*named.url_variables)
    for vendor in CHAT_SERVICES.values() if name == "chat" else ():
        if _is_hosted_by(vendor, base_url or own_url):
            if not _is_hosted_by(vendor, own_url):
                return vendor
            return replace(vendor, url_variables=named.url_variables, key_variables=named.key_variables)
    return named


def _is_hosted_by(vendor: Service, url: str | None) -> bool:
    scheme_and_host = vendor.base_url.split("/")[:3]
    return scheme_and_host[0] == "https:" and (url or "").strip().lower().split("/")[:3] == scheme_and_host

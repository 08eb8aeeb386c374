"""Dummy keys and settings that point each preset's agent at the scripted model server."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

DUMMY_KEY: str = "dummy-key"
MODEL: str = "scripted-model"


@dataclass(frozen=True)
class Settings:
    env: dict[str, str]
    # Contents by path, relative to the home.
    files: dict[str, str] = field(default_factory=dict)


def settings(preset: str, url: str) -> Settings:
    """What a user of `preset` would set to use the model server at `url`."""
    return PRESETS[preset](url)


def _claude(url: str) -> Settings:
    return Settings({"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": DUMMY_KEY})


def _codex(url: str) -> Settings:
    # For the models in its own catalogue Codex may offer a JavaScript tool in place of the shell.
    config = f"""\
model = "{MODEL}"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
    return Settings({"OPENAI_API_KEY": DUMMY_KEY}, {".codex/config.toml": config})


def _gemini(url: str) -> Settings:
    config = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": MODEL},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    env = {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return Settings(env, {".gemini/settings.json": json.dumps(config)})


def _opencode(url: str) -> Settings:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:OPENAI_API_KEY}"},
        # opencode works out its cost from these prices, in dollars per million tokens.
        "models": {MODEL: {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}},
    }
    config = {"model": f"scripted/{MODEL}", "enabled_providers": ["scripted"], "provider": {"scripted": provider}}
    env = {
        "OPENAI_API_KEY": DUMMY_KEY,
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }
    return Settings(env, {".config/opencode/opencode.json": json.dumps(config)})


def _qwen(url: str) -> Settings:
    config = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
    }
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": DUMMY_KEY, "OPENAI_MODEL": MODEL}
    return Settings(env, {".qwen/settings.json": json.dumps(config)})


def _copilot(url: str) -> Settings:
    return Settings(
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": MODEL,
        }
    )


PRESETS: dict[str, Callable[[str], Settings]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "qwen": _qwen,
    "copilot": _copilot,
}

"""Dummy keys and settings that point each preset's agent at the scripted model server."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

DUMMY_KEY: str = "dummy-key"
MODEL: str = "scripted-model"
OTHER_MODEL: str = "other-model"
OTHER_PROJECT: str = "a prompt in another project"


@dataclass(frozen=True)
class Settings:
    env: dict[str, str]
    # Contents by path, relative to the home.
    files: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: "Settings") -> "Settings":
        return Settings(self.env | other.env, self.files | other.files)


def with_keys(url: str) -> Settings:
    """A user who has all six agents use the model server at `url`, with the keys in variables."""
    return reduce(or_, (preset(url) for preset in PRESETS.values()))


def with_saved_logins(url: str) -> Settings:
    """The same user, with the keys in the files where each agent saves a login. Copilot saves none that it could use."""
    user = with_keys(url)
    oauth = {"accessToken": DUMMY_KEY, "refreshToken": "none", "expiresAt": 2**42, "scopes": ["user:inference"]}
    codex, opencode = ".codex/config.toml", ".config/opencode/opencode.json"
    files = {
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": oauth}),
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": DUMMY_KEY}),
        codex: user.files[codex].replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true"),
        ".gemini/.env": f"GEMINI_API_KEY={DUMMY_KEY}\n",
        ".local/share/opencode/auth.json": json.dumps({"scripted": {"type": "api", "key": DUMMY_KEY}}),
        opencode: user.files[opencode].replace(', "apiKey": "{env:OPENAI_API_KEY}"', ""),
        ".qwen/.env": f"OPENAI_API_KEY={DUMMY_KEY}\n",
    }
    env = {name: value for name, value in user.env.items() if value != DUMMY_KEY or name.startswith("COPILOT_")}
    return Settings(env, user.files | files)


def with_bare_keys(url: str) -> Settings:
    """A user whose Claude has a key from the Console, beside another project's history, and who has no settings."""
    state = {"primaryApiKey": DUMMY_KEY, "projects": {"/other": {"history": [OTHER_PROJECT]}}}
    env = {name: value for name, value in with_keys(url).env.items() if name != "ANTHROPIC_API_KEY"}
    return Settings(env | {"GEMINI_MODEL": MODEL}, {".claude.json": json.dumps(state)})


def _claude(url: str) -> Settings:
    return Settings({"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": DUMMY_KEY})


def _codex(url: str) -> Settings:
    # For the models in its own catalogue Codex may offer a JavaScript tool in place of the shell.
    config = f"""\
model = "{MODEL}"
model_provider = "scripted"

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
    return Settings({"OPENAI_API_KEY": DUMMY_KEY}, {".codex/config.toml": config})


def _gemini(url: str) -> Settings:
    config = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": MODEL}}
    env = {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return Settings(env, {".gemini/settings.json": json.dumps(config)})


def _opencode(url: str) -> Settings:
    # opencode works out its cost from these prices, in dollars per million tokens.
    model = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:OPENAI_API_KEY}"},
        "models": {MODEL: model, OTHER_MODEL: model},
    }
    config = {"model": f"scripted/{MODEL}", "enabled_providers": ["scripted"], "provider": {"scripted": provider}}
    return Settings({"OPENAI_API_KEY": DUMMY_KEY}, {".config/opencode/opencode.json": json.dumps(config)})


def _qwen(url: str) -> Settings:
    config = {"security": {"auth": {"selectedType": "openai"}}}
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

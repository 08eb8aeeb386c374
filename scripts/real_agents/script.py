"""What a script for the model server sees and answers, whichever API the agent speaks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

# Every reply reports the same usage, so a caller can predict a turn's total.
INPUT_TOKENS: int = 1000
OUTPUT_TOKENS: int = 50

# Most side requests offer no shell tool, but the two that Qwen makes after each turn do.
_SIDE_PROMPTS: tuple[str, ...] = ("Managed memory has ", "[SUGGESTION MODE:")


@dataclass(frozen=True)
class Say:
    """Answer with text, which ends the turn."""

    text: str


@dataclass(frozen=True)
class Shell:
    """Call whichever shell tool the agent offered."""

    command: str


@dataclass(frozen=True)
class RateLimit:
    """Refuse with HTTP 429, in the API's own shape."""


@dataclass(frozen=True)
class Unauthorized:
    """Refuse the key with HTTP 401."""


@dataclass(frozen=True)
class Refuse:
    """Refuse in any other way."""

    status: int
    error: Json
    headers: dict[str, str] = field(default_factory=dict)


Reply = Say | Shell | RateLimit | Unauthorized | Refuse


@dataclass(frozen=True)
class Message:
    """One piece of the conversation. A tool call is the assistant's, with its arguments as the text."""

    role: Role
    text: str


@dataclass(frozen=True)
class Request:
    """One request for a completion."""

    api: str
    model: str
    messages: tuple[Message, ...]
    offers_shell: bool
    body: Json = field(repr=False)

    @property
    def is_main(self) -> bool:
        """False for a side request, such as a title or a summary."""
        return self.offers_shell and not self.newest_user_text.startswith(_SIDE_PROMPTS)

    @property
    def text(self) -> str:
        """All conversation text in order, without the system's instructions."""
        return "\n".join(message.text for message in self.messages if message.role != "system")

    @property
    def newest_user_text(self) -> str:
        """The newest user message, where agents may put their own text or an interrupted prompt first."""
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def tool_result(self) -> str | None:
        """The newest message's text, if that message is a tool result."""
        newest = next((message for message in reversed(self.messages) if message.role != "system"), None)
        return newest.text if newest is not None and newest.role == "tool" else None

    @property
    def is_tool_result(self) -> bool:
        return self.tool_result is not None


Script = Callable[[Request], Reply]

"""Install the six real coding agents, at pinned versions, into one folder.

Usage: python3 install.py DIR
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

# On an older Node, npm silently picks older releases.
NODE_MAJOR: int = 26

PACKAGES: dict[str, str] = {
    "@agentclientprotocol/claude-agent-acp": "0.119.2",
    "@agentclientprotocol/codex-acp": "2.18.0",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.6",
    "@qwen-code/qwen-code": "0.35.1",
    "@github/copilot": "1.0.102",
}
PROGRAMS: tuple[str, ...] = ("claude-agent-acp", "codex-acp", "gemini", "opencode", "qwen", "copilot")


class InstallError(Exception):
    """The agents could not be installed."""


def install(directory: Path) -> list[Path]:
    """Install whatever is missing and return the folders to put first on PATH."""
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    node_bin = _ensure_node(directory / "node")
    return [_ensure_agents(directory / "agents", node_bin), node_bin]


def _ensure_node(prefix: Path) -> Path:
    for search_path in (None, str(prefix / "bin")):
        node = shutil.which("node", path=search_path)
        if node is not None and _major_version(node) >= NODE_MAJOR:
            return Path(node).parent
    if shutil.which("micromamba") is None:
        raise InstallError(f"put Node {NODE_MAJOR} or later on PATH, or micromamba to install it")
    _run(["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", f"nodejs={NODE_MAJOR}"])
    return prefix / "bin"


def _major_version(node: str) -> int:
    answer = subprocess.run([node, "--version"], capture_output=True, text=True, check=False)
    major = answer.stdout.removeprefix("v").partition(".")[0]
    return int(major) if major.isdigit() else 0


def _ensure_agents(prefix: Path, node_bin: Path) -> Path:
    programs = prefix / "node_modules" / ".bin"
    manifest = json.dumps({"private": True, "dependencies": PACKAGES}, indent=2)
    # Written last, so that an interrupted install is never taken for a finished one.
    stamp = prefix / "installed.json"
    if stamp.is_file() and stamp.read_text() == manifest and not _missing(programs):
        return programs
    prefix.mkdir(exist_ok=True)
    stamp.unlink(missing_ok=True)
    (prefix / "package.json").write_text(manifest)
    path = os.pathsep.join([str(node_bin), os.environ.get("PATH", os.defpath)])
    _run(["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund"], {**os.environ, "PATH": path})
    if missing := _missing(programs):
        raise InstallError(f"npm did not install {', '.join(missing)}")
    stamp.write_text(manifest)
    return programs


def _missing(programs: Path) -> list[str]:
    return [name for name in PROGRAMS if not (programs / name).exists()]


def _run(command: list[str], env: dict[str, str] | None = None) -> None:
    # Standard output is kept for the PATH value, so that a shell can capture it.
    try:
        subprocess.run(command, env=env, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InstallError(f"{command[0]} failed: {error}") from error


def main() -> None:
    parser = argparse.ArgumentParser(description="Install the agents and print the folders to put on PATH.")
    parser.add_argument("directory", type=Path, metavar="DIR")
    try:
        folders = install(parser.parse_args().directory)
    except InstallError as error:
        sys.exit(f"error: {error}")
    print(os.pathsep.join(map(str, folders)))


if __name__ == "__main__":
    main()

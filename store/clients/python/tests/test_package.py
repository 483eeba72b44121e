"""The wheel, installed outside the checkout, and the example and the README run on it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from service import Service

PROJECT = Path(__file__).resolve().parent.parent
EXAMPLE = PROJECT.parents[2] / "docs" / "examples" / "assistant-py" / "assistant.py"


@pytest.fixture(scope="module")
def python(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Return the interpreter of an environment that has the wheel, and takes its dependencies from this one."""
    scratch = tmp_path_factory.mktemp("wheel")
    python = scratch / "venv" / "bin" / "python"
    subprocess.check_call([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch], cwd=PROJECT)
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", scratch / "venv"])
    [wheel] = scratch.glob("stemma_client-*.whl")
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", "--no-index", wheel])
    return python


def run(python: Path, service: Service, *arguments: str, stdin: str = "") -> str:
    assert (service.home / "url").exists(), "a client would try the default port"
    environment = {**os.environ, "STEMMA_HOME": str(service.home)}
    return subprocess.check_output(
        [python, *arguments], input=stdin, text=True, env=environment, cwd=service.home.parent
    )


def test_the_wheel_is_typed_and_needs_neither_sdk(python: Path, service: Service) -> None:
    script = """
import asyncio, importlib.resources, sys
sys.modules.update(agents=None, openai=None, claude_agent_sdk=None)  # which makes importing them fail
import stemma, stemma.claude, stemma.openai
assert stemma.__file__.startswith(sys.prefix)
assert (importlib.resources.files(stemma) / "py.typed").is_file()
asyncio.run(stemma.openai.StemmaSession(stemma.AsyncStemma(), "s").add_items([{"role": "user", "content": "Hello"}]))
print(stemma.Stemma().sessions.get("s")["entries"])
"""
    assert run(python, service, "-c", script) == "1\n"


def test_the_example(python: Path, service: Service) -> None:
    shutil.copy(EXAMPLE, service.home.parent)
    assert run(python, service, "assistant.py", stdin="pears\n") == "You said: pears\n"
    service.restart()
    lines = "plums\n/fork\n/undo\nquinces\n/new\nfigs\n/search quinces\n"
    assert run(python, service, "assistant.py", stdin=lines).splitlines() == [
        "You said: pears / plums",
        "Now in a fork, with 4 entries.",
        "Took back the last turn.",
        "You said: pears / quinces",
        "Started again.",
        "You said: figs",
        "quinces",
    ]


def test_the_readme(python: Path, service: Service) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)
    shutil.copy(EXAMPLE, service.home.parent)
    script = """
import ast, asyncio, sys, agents, assistant
agents.set_tracing_disabled(True)
names = {"agent": agents.Agent(name="Assistant", model=assistant.Recalling())}
asyncio.run(eval(compile(sys.stdin.read(), "README.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
print(names["result"].final_output)
"""
    source = "".join(block for block in blocks if "claude_agent_sdk" not in block)
    assert run(python, service, "-c", script, stdin=source).splitlines() == [
        "['When do we pick?']",
        "On Friday.",
        "Is the press free?done",
        "You said: When do we pick?",
    ]

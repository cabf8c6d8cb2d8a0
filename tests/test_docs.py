"""The docs' commands and code run, and their config files compose."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from evalfw.commands.settings import composer
from tests.helpers import ROOT, SMALL, cli, write
from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving
from tests.servers.model import verdict

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_THE_LOCAL_MODEL = {"experiment=starter", "experiment=weekly"}


def top_score(asked):
    schema = asked.body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema and "winner" in schema["properties"]:
        return '{"reasoning": "", "winner": "tie"}'
    if schema and "claims" in schema["properties"]:
        return '{"reasoning": "", "claims": [{"claim": "A.", "reasoning": "", "passages": [1], "supported": true}]}'
    return verdict(schema["properties"]["score"].get("enum", [1])[-1] if schema else 1)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python|yaml)", page.read_text())], ids=lambda page: page.name
)
def test_a_pages_examples_work(page, model, monkeypatch):
    model.script = top_score
    cli("init")
    with serving(LangSmithServer().handle) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            if named := re.match(r"# (\S+\.\w+)\n", code):
                file = write(named[1], code[named.end() :])
                if language == "yaml":
                    group = file.parent.name
                    needed = ["dataset.path=a", "judge=[]"] if group == "target" else []
                    assert composer().sweep([f"{group}={file.stem}", *needed]).jobs
            elif language == "python":
                runpy.run_path(write("example.py", code))
            elif language == "sh":
                for words in (
                    shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("evalfw")
                ):
                    done = cli(*words[1:], SMALL) if ON_THE_LOCAL_MODEL & set(words) else cli(*words[1:])
                    assert done.returncode == 0, done.stderr


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        if path.startswith("https://"):
            continue
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", Path(target).read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in list(map(anchor_of, headings)), anchor

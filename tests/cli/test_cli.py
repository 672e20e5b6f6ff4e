import json
import os
import tomllib
from inspect import signature
from pathlib import Path

import jsonschema
import msgspec
import pytest
import write_schemas
from support.corpora import clip, labelled, write
from support.schemas import check_schema
from write_schemas import schemas

import manilock as api
from manilock.cli.group import manilock as group
from manilock.commands.run.api import RunOptions

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus", labelled())


def test_a_users_day(cli, corpus, project):
    cli.json("verify", status=2)
    made = cli.json("pin", "lab", corpus, "--protocol", corpus / "protocol.txt")
    assert (made["name"], made["clips"], (project / made["manifest"]).is_file()) == ("lab", 6, True)
    assert cli.json("verify")["ok"]
    assert "quick check" in cli("verify", "--quick").stdout
    assert cli.json("show", "lab")["digest"] == made["digest"]
    assert made["digest"] in cli("show", "lab").stdout
    assert "dfadd" in cli("show").stdout
    assert cli.json("show", "dfadd")["default"] == "benchmark"

    write(corpus, {"wav/c1.wav": clip(1, "FLAC")})
    assert cli.json("verify", status=1)["pins"][0]["problems"][0]["path"] == "wav/c1.wav"
    failed = cli("verify", status=1)
    assert ("manilock diff lab" in failed.stdout, failed.stderr) == (True, "")
    assert cli.json("diff", "lab", status=1)["clips"][0]["audio"] == "repacked"
    assert "repacked" in cli.json("pin", "lab", status=1)["error"]
    cli("pin", "lab", "--update", "--reason", "c1 as FLAC")
    assert len(cli.json("log", "lab")["versions"]) == 2
    assert "c1 as FLAC" in cli("log").stdout
    lock = tomllib.loads((project / "manilock.lock").read_text())
    check_schema(lock, "lock")
    cli("--project", project, "verify", cwd=corpus)
    assert cli.json("remove", "lab")["removed"] == ["lab"]


@pytest.mark.parametrize(
    "words",
    [
        ["pin"],
        ["pin", "a/b", "."],
        ["pin", "lab"],
        ["pin", "lab", "/no/such"],
        ["diff", "x", "y"],
        ["verify", "--jobs", "0"],
        ["score", "scores.txt"],
    ],
)
def test_a_mistake_exits_2_with_a_document(cli, words, project):
    assert cli.json(*words, status=2)["error"]
    assert not list(project.iterdir())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX file names")
def test_names_stay_text(cli, corpus):
    cli("pin", "lab", corpus)
    write(corpus, {"x\x1b[2J\nVerified.wav": "x", os.fsdecode(b"\xff.wav"): "x"})
    said = cli("verify", status=1).stdout
    assert r"x\x1b[2J\nVerified.wav" in said
    assert len(cli.json("verify", status=1)["pins"][0]["problems"]) == 2
    assert "is not UTF-8" in cli("pin", "new", corpus, status=2).stderr


def test_every_command_has_examples(cli):
    assert "Exit status" in cli("--help").stdout
    for name, command in group.commands.items():
        assert f"manilock {name}" in command.epilog


def test_the_demo_computes_what_it_shows_and_spares_other_folders(cli, project, corpus):
    said = cli("demo").stdout
    assert "synthetic" in said
    assert "All 20 clips of attack matcha" in said
    assert cli.json("demo")["diff"]["counts"]["repacked"] == 100
    cli("verify", cwd=project / "manilock-demo")
    assert "is not empty" in cli("demo", corpus, status=2).stderr


def test_the_schemas_are_current():
    files = {file.name: file.read_text("utf-8") for file in (REPOSITORY / "schemas").iterdir()}
    assert files == schemas(), "run: make schemas"


def test_the_schemas_are_valid_and_reject_a_wrong_document():
    for name, text in schemas().items():
        if name.endswith(".schema.json"):
            jsonschema.Draft202012Validator.check_schema(json.loads(text))
    with pytest.raises(jsonschema.ValidationError, match="'digest' is a required property"):
        check_schema({"format": 2, "pins": {"lab": {}}}, "lock")


def test_two_types_of_one_name_keep_their_own_definitions(monkeypatch):
    types = {field: msgspec.defstruct("Row", [(field, int)], module=field) for field in "ab"}
    monkeypatch.setattr(write_schemas, "_TYPES", types)
    documents = {name: json.loads(text) for name, text in schemas().items()}
    for field in types:
        file, _, name = documents[f"{field}.schema.json"]["$ref"].partition("#/$defs/")
        assert documents[file]["$defs"][name]["required"] == [field]


def test_a_command_offers_the_workers_that_its_verb_takes():
    for name, command in group.commands.items():
        taken = (
            RunOptions.__annotations__
            if name == "run"
            else signature(getattr(api, name)).parameters
        )
        offered = {parameter.name for parameter in command.params}
        assert {"as_json", "project"} <= offered, name
        assert ("jobs" in offered) == ("jobs" in taken), name
        assert ("scheduler" in offered) == ("executor" in taken), name


def test_link_says_whether_it_remembered_the_copy(cli, corpus, tmp_path):
    api.pin("lab", corpus)
    copy = write(tmp_path / "copy", labelled(5))
    assert "Not linked" in cli("link", "lab", copy, status=1).stdout
    assert api.path("lab") == str(corpus)
    assert "Linked" in cli("link", "lab", write(copy, labelled())).stdout
    assert api.path("lab") == str(copy)

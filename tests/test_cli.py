"""What the command prints, where it prints it, and how it ends."""

import contextlib
import json
import os
import pty
import shlex
import subprocess

import pytest
from conftest import Rows

PIPELINE = [{"model": {"class": "PLSRegression", "params": {"n_components": {"_or_": [1, 2, 50]}}}}]
FLAGS = {"target": "y", "sample": "id", "pipeline": PIPELINE}


def table(first_id="s0", target="y"):
    rows = [f"{f's{i}' if i else first_id},{i * i % 7},{i * 3 % 11},{i * i % 7 + i % 5 / 2}" for i in range(20)]
    return "\n".join([f"id,a,b,{target}", *rows, ""])


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text(table())
    return tmp_path / "data.csv"


@pytest.fixture
def run(outfold, data):
    return outfold.run(data, out="my run", **FLAGS)


def on_a_terminal(outfold, *arguments, **flags):
    ours, theirs = pty.openpty()
    words, environment = outfold.command(*arguments, **flags), os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(words, cwd=outfold.folder, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # How Linux reports that the other end has closed.
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def test_the_example_runs_as_documented(outfold, tecator):
    printed = outfold("run", tecator, pipeline=tecator.parent / "pipeline.yaml").stdout
    assert "`water`, `protein`" in next(line for line in printed.splitlines() if line.startswith("left out"))
    assert len(outfold.predict("outfold-run/model.outfold", tecator)) == 215


def test_the_result_leads_with_the_nested_score_and_ends_with_a_command_that_works(outfold, run, data):
    lines = run.printed.splitlines()
    nested, winner, selection = lines[lines.index("") + 1 :][:3]
    assert nested.startswith("Nested score") and "95% interval" in nested
    assert float(nested.split()[3]) == pytest.approx(run.summary["nested_score"], rel=1e-3)
    assert winner.endswith(run.summary["best"]) and selection.startswith("Selection score")
    assert "1 of 3 candidates failed" in run.printed
    assert len(Rows(outfold(*shlex.split(lines[-1].replace("NEW_DATA", data.name))[1:]).stdout)) == 20


def test_json_prints_only_the_summary(outfold, data):
    process = outfold("run", data, json=True, **FLAGS)
    assert json.loads(process.stdout) == json.loads((outfold.folder / "outfold-run/summary.json").read_text())
    assert process.stderr == ""


def test_a_progress_bar_is_drawn_on_a_terminal_only(outfold, run, data):
    assert "reading" in on_a_terminal(outfold, "run", data, **FLAGS)
    assert "reading" not in run.printed


@pytest.mark.parametrize(
    ("flags", "cause", "remedy"),
    [
        ({"target": "yy"}, "`yy`", "`y`"),
        ({"metric": "rsme"}, "`rsme`", "`rmse`"),
        ({"allow": "split-copies"}, "`split-copies`", "`split_copies`"),
        ({"threads": 0}, "--threads", "--help"),
        ({"labels": "absent.csv"}, "absent.csv", "path"),
    ],
)
def test_refused_input_ends_with_status_2_a_cause_and_a_remedy(outfold, data, flags, cause, remedy):
    process = outfold("run", data, status=2, **FLAGS | flags)
    assert process.stdout == "" and cause in process.stderr and remedy in process.stderr
    error = outfold.refusal("run", data, **FLAGS | flags)
    assert cause in error["message"] and remedy in error["remediation_hint"]


def test_a_failed_write_ends_with_status_1(outfold, run, data):
    assert "cannot write" in outfold("predict", run.model, data, out="absent/p.csv", status=1).stderr


def test_a_closed_pipe_is_quiet(outfold, run, data):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(outfold.command("predict", run.model, data), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")


def test_control_characters_never_reach_the_terminal(outfold, data):
    odd = "x\x1b[2J\x9b\u202ex"
    data.write_text(table(first_id=odd, target=odd))
    run = outfold.run(data, **FLAGS | {"target": odd})
    as_json = outfold("inspect", run.model, json=True).stdout
    refusals = [outfold("run", data, odd, status=2).stderr, outfold(odd, status=2).stderr]
    for text in [run.printed, as_json, on_a_terminal(outfold, "predict", run.model, data), *refusals]:
        assert not set(text) & set("\x1b\x9b\u202e")
    assert json.loads(as_json)["input"]["targets"] == [odd]
    assert odd in outfold.predict(run.model, data).texts("sample")


def test_predictions_are_the_same_printed_saved_and_as_json(outfold, run, data):
    printed = outfold("predict", run.model, data).stdout
    assert outfold("predict", run.model, data, out="p.csv").stdout == ""
    assert (outfold.folder / "p.csv").read_text() == printed
    assert [row["y_pred"] for row in outfold.json("predict", run.model, data)] == list(Rows(printed).numbers("y_pred"))


def test_predictions_never_replace_an_input(outfold, run, data):
    (outfold.folder / "link.csv").symlink_to(data)
    before = data.read_bytes(), run.model.read_bytes()
    for out in ["./data.csv", "link.csv", run.model]:
        assert outfold.refusal("predict", run.model, f"data={data}", out=out)["code"] == "output_is_input"
    assert outfold.refusal("predict", run.model, data, out=run.path / "oof.csv")["code"] == "output_is_result"
    assert "would hold CSV" in outfold.refusal("predict", run.model, data, out="other.outfold")["message"]
    assert "not a regular file" in outfold.refusal("predict", run.model, data, out=run.path)["message"]
    assert (data.read_bytes(), run.model.read_bytes()) == before


def test_an_equals_sign_names_a_source_unless_such_a_file_exists(outfold, data):
    (outfold.folder / "t=20.csv").write_text(table())
    for argument, name in [("nir=data.csv", "nir"), ("t=20.csv", "t=20"), ("nir=t=20.csv", "nir")]:
        assert outfold.json("inspect", argument, target="y")["roles"]["features"][0]["source"] == name


def test_plan_lists_or_draws_the_search_and_writes_nothing(outfold, data):
    assert "Candidates: 3" in outfold("plan", data, **FLAGS).stdout
    assert "PLSRegression" in outfold("plan", "--graph", data, **FLAGS).stdout
    assert outfold("plan", data, graph="dot", **FLAGS).stdout.startswith("digraph")
    assert not (outfold.folder / "outfold-run").exists()


def test_inspect_describes_a_model_file(outfold, run):
    printed = outfold("inspect", run.model).stdout
    assert run.summary["best"] in printed and "`data`: `a`, `b`" in printed
    assert outfold.refusal("inspect", run.model, target="y")["code"] == "invalid_option"


def test_every_data_option_has_a_flag(outfold):
    flags = outfold("run", "--help").stdout
    for option in json.loads(outfold("schema", "data_spec").stdout)["properties"]:
        assert f"--{option.replace('_', '-')} <" in flags


def test_validate_checks_a_document_alone_or_against_a_context(outfold, run):
    assert "reducer" in [contract["name"] for contract in outfold.json("schema")]
    assert "is a valid `summary`" in outfold("validate", "summary", run.path / "summary.json").stdout
    (outfold.folder / "vote.json").write_text('{"reducer": "vote"}')
    (outfold.folder / "task.json").write_text('"regression"')
    outfold("validate", "reducer", "vote.json")
    assert outfold.refusal("validate", "reducer", "vote.json", context="task.json")["code"] == "incompatible_reducer"
    assert "line 1" in outfold.refusal("validate", "reducer", "data.csv")["message"]
    assert "`reducer`" in outfold.refusal("schema", "reduser")["remediation_hint"]


def test_bash_completes_commands_and_flags(outfold, tmp_path):
    (tmp_path / "complete.bash").write_text(outfold("completions", "bash").stdout)
    script = """
        source complete.bash
        COMP_WORDS=(outfold "$@") COMP_CWORD=$#
        _outfold outfold "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """

    def complete(*words):
        return subprocess.check_output(["bash", "-c", script, "bash", *words], cwd=tmp_path, text=True).split()

    assert complete("pre") == ["predict"]
    assert complete("run", "--nes") == ["--nested"]

"""Signals, threads, fork and the command, each in a process of its own."""

import json
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
TECATOR = PACKAGE.parents[1] / "examples/tecator/tecator.csv"
START = """
import os, signal, threading, numpy as np, outfold
x = np.random.default_rng(0).normal(size=(400, 30))
quick = {"target": x[:, 0], "pipeline": ["SNV", {"model": "Ridge"}]}
"""
# Hours of work, so a test that ends at all has stopped it.
FOREST = {"class": "RandomForestRegressor", "params": {"n_estimators": 2000, "min_samples_leaf": {"_range_": [1, 99]}}}
ENDLESS = [{"split": {"class": "KFold", "params": {"n_splits": 10}}}, {"model": FOREST}]


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def assert_prints(script, expected):
    done = python("-c", START + script)
    assert (done.stdout, done.stderr, done.returncode) == (expected, "", 0)


def test_ctrl_c_stops_a_run_and_the_next_one_works():
    script = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    outfold.run(x, target=x[:, 0], pipeline={ENDLESS})
except KeyboardInterrupt:
    print(outfold.run(x, **quick).summary["n_samples"])
"""
    assert_prints(script, "400\n")


def test_another_thread_runs_meanwhile_and_may_cancel():
    script = f"""
run = outfold.start(x, target=x[:, 0], pipeline={ENDLESS})
threading.Timer(0.3, run.cancel).start()
try:
    run.wait()
except outfold.RunError as error:
    print(error.code)
"""
    assert_prints(script, "cancelled\n")


def test_a_forked_child_predicts_searches_and_closes_what_it_inherited():
    script = """
run = outfold.run(x, **quick)
expected = run.model.predict(x)
if (child := os.fork()) == 0:
    same = all(np.array_equal(model.predict(x), expected) for model in (run.model, outfold.run(x, **quick).model))
    run.close()
    os._exit(0 if same else 1)
print(os.waitpid(child, 0)[1])
"""
    assert_prints("import warnings; warnings.simplefilter('ignore')" + script, "0\n")


def test_the_interpreter_exits_quietly_while_a_run_goes_on():
    assert_prints(f"run = outfold.start(x, target=x[:, 0], pipeline={ENDLESS})", "")


def test_the_command_gives_its_output_and_its_status():
    inspected = python("-m", "outfold", "inspect", TECATOR, "--target", "fat", "--json")
    assert inspected.returncode == 0 and json.loads(inspected.stdout)
    refused = python("-m", "outfold", "run", TECATOR, "--target", "fta")
    assert refused.returncode == 2 and "`fta`" in refused.stderr


def test_the_adapters_command_names_the_extra_that_it_lacks():
    script = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["scripts"]["outfold-sklearn"]
    start = f"import pkgutil, sys; sys.modules['sklearn'] = None; pkgutil.resolve_name({script!r})()"
    done = python("-c", start, "--describe")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "outfold[adapter]" in done.stderr


def test_ctrl_c_stops_the_command(tmp_path):
    (tmp_path / "endless.json").write_text(json.dumps(ENDLESS))
    arguments = ["run", TECATOR, "--target", "fat", "--pipeline", "endless.json", "--threads", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "outfold", *arguments],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            # The run makes its folder once it has begun.
            while not (tmp_path / "outfold-run").exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


def test_memory_stays_flat_and_threads_agree():
    soaked = python(PACKAGE / "checks/soak.py", 200)
    assert soaked.returncode == 0, soaked.stderr

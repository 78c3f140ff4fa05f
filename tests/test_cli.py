"""`run`, `rounds` and `picks`, and what each kind of process imports."""

import csv
import io
import sys

import numpy as np
import pandas as pd
import pytest
from fixtures import kit

import aal_dash as ad
from aal_dash import cli

OPTIONS = ["--task", "digits", "--subset", "300", "--seed", "7", "--set", "learner.trees=8"]


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.fixture
def main(monkeypatch, capsys):
    """The command in this process, which has torch loaded. It gives its exit and its output."""
    monkeypatch.setattr("warnings.formatwarning", cli.warnings.formatwarning)

    def main(*arguments):
        monkeypatch.setattr(sys, "argv", ["aal-dash", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, capsys.readouterr().out

    return main


def test_one_seed_gives_the_same_picks_from_a_command_python_and_a_worker(
    tmp_path, command, monkeypatch
):
    here, worker = (
        ad.Run(tmp_path / name, "digits", seed=7, subset=300, set={"learner.trees": 8})
        for name in ("here", "worker")
    )
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")  # the dense network does not depend on it
        worker.start(rounds=3)
    done = command("run", tmp_path / "command", *OPTIONS, "--rounds", 3)
    here.advance(rounds=3)
    worker.wait(240)
    assert kit.facts(ad.Run(tmp_path / "command")) == kit.facts(here) == kit.facts(worker)
    assert done.stdout == ""
    assert "round 2, bought" in done.stderr
    assert done.stderr.endswith("Stopped: 3 rounds are done.\n")


def test_a_command_can_be_repeated_extended_and_changed(tmp_path, main):
    def bought(*arguments):
        assert main("run", tmp_path, *arguments) == (0, "")
        return table(main("rounds", tmp_path)[1]).bought.astype(int).tolist()

    first = [*OPTIONS, "--add", "random", "--delete", "none", "--batch", 10]
    assert bought(*first, "--rounds", 2) == bought(*first, "--rounds", 2) == bought() == [20, 30]
    assert bought("--budget", 34) == [20, 30, 34]
    for _ in range(2):
        assert bought("--batch", 5, "--change", "--until", "train=42") == [20, 30, 34, 39, 44]
    assert bought(*first, "--rounds", 6)[-1] == 49


def test_a_recipe_file_and_the_columns_of_pairs(tmp_path, main):
    (file := tmp_path / "mine.toml").write_text('base = "paper-aal"\nlearner.epochs = 2')
    folder = tmp_path / "run"
    main("run", folder, "--task", "toy-affinity", "--recipe", file, "--rounds", 2)
    rounds, picks = (table(main(name, folder)[1]) for name in ("rounds", "picks"))
    assert ",".join(rounds) == "round,bought,train,coverage,hits,seconds"
    assert ",".join(picks) == "round,action,id,label,reason,score,drug,target"
    assert (picks.id == picks.drug + "/" + picks.target).all()
    assert picks.groupby(["action", "reason"]).size().to_dict() == {
        ("add", "start"): 64,
        ("add", "greedy (highest mean)"): 32,
        ("add", "uncertain (highest variance)"): 32,
        ("delete", "certain (lowest variance)"): 8,
    }


def test_a_run_without_rounds_prints_its_headers(tmp_path, main):
    ad.Run(tmp_path, kit.blobs())
    assert main("rounds", tmp_path)[1] == "round,bought,train,accuracy,balanced_accuracy,seconds\n"
    assert main("picks", tmp_path)[1] == "round,action,id,label,reason,score\n"


def test_no_cell_runs_as_a_formula_and_the_rest_are_as_given(tmp_path, command):
    risky, plain = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"], ["007", "7", "-5", 'a,"b']
    x, y = np.eye(10), ["=A1", "épithélial"] * 5
    task = ad.Arrays(x, y, ids=risky + plain, test=(x, y))
    ad.Run(tmp_path, task, kit.recipe(), metrics={"=B1": kit.brier}).step()
    picks = list(csv.DictReader(io.StringIO(command("picks", tmp_path).stdout)))
    assert {pick["id"] for pick in picks} == {*(f"'{id}" for id in risky), *plain}
    assert {pick["label"] for pick in picks} == {"'=A1", "épithélial"}
    assert ",'=B1," in command("rounds", tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--task digit", "Did you mean 'digits'?"),
        ("--recipe paper", "Unknown recipe 'paper'"),
        ("--recipe none.toml", "none.toml"),
        ("--recipe paper-greedy", "this task has classes"),
        ("--add entropi", "Did you mean 'entropy'?"),
        ("--add nowhere:score --rounds 2", "Cannot import 'nowhere:score'"),
        ("--add math:sqrt --rounds 2", "The score sqrt failed"),
        ("--batch -1", "greater than 0"),
        ("--seed -1", "from 0 up"),
        ("--rounds 0", "rounds: "),
        ("--budget 0", "budget: "),
        ("--subset 1", "holds 2 to 1,257"),
        ("--until accuracy", "Expected NAME=VALUE"),
        ("--until accuracy=high", "'high'"),
        ("--until coverage=0.3", "Unknown column 'coverage'"),
        ("--set learner.rate=-1", "learner.rate"),
        ("--device tpu", "no device 'tpu'"),
        (
            '--set learner={name="estimator",model="sklearn.svm:SVC",params={C=-1}}',
            "SVC failed: InvalidParameterError",
        ),
    ],
)
def test_a_mistake_gives_one_line(tmp_path, main, arguments, message):
    line, output = main("run", tmp_path, *arguments.split())
    assert line.startswith("Error: ")
    assert message in line
    assert ("\n" not in line, output) == (True, "")


def test_a_mistake_in_a_real_process_gives_one_line_and_a_failing_exit(tmp_path, command):
    refusal = command("rounds", tmp_path, ok=False).stderr
    assert refusal.startswith(f"Error: There is no run in {tmp_path}")
    assert refusal.count("\n") == 1


def test_help_and_tables_load_neither_torch_nor_the_dashboard(tmp_path):
    ad.Run(tmp_path, kit.blobs(), kit.recipe()).step()
    for arguments in (["--help"], ["rounds", tmp_path], ["picks", tmp_path]):
        loaded = kit.imported(kit.python("-X", "importtime", "-m", "aal_dash", *arguments).stderr)
        assert "typer" in loaded
        assert not loaded & {"torch", "sklearn", *kit.DASHBOARD}


def test_a_worker_imports_a_users_module_and_nothing_of_the_dashboard(tmp_path):
    recipe = kit.recipe(learner={"model": kit.small_network}, add=ad.Top(kit.first_input, 4))
    run = ad.Run(tmp_path, kit.blobs(), recipe, metrics={"loaded": kit.dashboard_modules})
    run.start(rounds=2)
    run.wait(240)
    assert run.rounds.loaded.tolist() == [0, 0]

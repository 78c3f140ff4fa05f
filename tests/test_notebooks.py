"""The notebooks that ship: stored clean, and run from top to bottom."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
ROUGH = "import aal_dash.projections; aal_dash.projections._STEPS = 2"
VIEW = "application/vnd.holoviews_exec.v0+json"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path, tmp_path_factory, monkeypatch, request):
    if "kiba" in path.name or "mnist" in path.name:
        request.getfixturevalue("data")
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)

    # A rougher t-SNE saves time, so it is kept out of the cache that other tests use.
    monkeypatch.setenv("AAL_DASH_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # more only spin on a busy machine
    notebook.cells.insert(0, nbformat.v4.new_code_cell(ROUGH))
    if "stepping" in path.name:  # people run a notebook again, with its runs already there
        notebook.cells += [nbformat.v4.new_code_cell(cell.source) for cell in code]
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        assert not any("Warning" in output.get("text", "") for output in outputs), outputs
        if "ad.plot." in cell.source or "ad.Explorer" in cell.source:
            assert cell.cell_type != "code" or VIEW in outputs[-1].data, cell.source
    assert {child.name for child in tmp_path.iterdir()} <= {"runs", "figures"}

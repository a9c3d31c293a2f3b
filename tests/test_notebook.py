"""The example notebook runs in a fresh kernel, and shows its figures."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.filterwarnings("ignore:Jupyter is migrating its paths")
def test_the_tour_runs_and_draws(tmp_path):
    for name in ("rotterdam.csv", "gbsg.csv", "breast_codebook.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    drawing = [cell for cell in notebook.cells if ".plot(" in cell.source]
    assert [["image/png" in shown.data for shown in cell.outputs] for cell in drawing] == [
        [True]
    ] * 2
    assert (tmp_path / "calculator.html").exists()

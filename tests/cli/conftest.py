import shlex

import pytest

from bartorch.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, requires its exit status and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(shlex.split(line))
        output = capsys.readouterr()
        assert found == status, output.err
        if status:
            assert output.err.startswith("bartorch: error: ")
            assert output.err.count("\n") == 1
        return output.out + output.err

    return run

import pytest
from click.testing import CliRunner

from labelled_sets import write_coco
from smearbox.exam.terms import Film
from smearbox_train.cli import commands


@pytest.fixture(scope="session")
def run():
    """Calls smearbox-train, and gives what it printed."""

    def call(*arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return call


@pytest.fixture(scope="session")
def one_thread():
    # TensorFlow's threads cannot be changed once it has run, and training sets them.
    from smearbox_train.training.trainer import use_threads

    use_threads(1)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for film in Film:
        write_coco(folder / film / "train.json", film, range(6))
        write_coco(folder / film / "val.json", film, range(10, 13))
    return folder

import cv2
import numpy as np
from click.testing import CliRunner

from smearbox.cli import main


def doctor(data_dir, camera, *options):
    result = CliRunner().invoke(main, ["doctor", "--data-dir", str(data_dir), "--camera", str(camera), *options])
    return result.exit_code, {line.split()[0]: line for line in result.stdout.splitlines()}


def test_a_working_bench_passes_and_nothing_is_created(tmp_path):
    cv2.imwrite(str(tmp_path / "field.png"), np.full((48, 64, 3), (200, 90, 180), np.uint8))
    status, lines = doctor(tmp_path / "data", tmp_path, "--support-file", str(tmp_path / "support.txt"))
    assert status == 0
    assert list(lines) == ["Camera", "Button", "Model", "Storage", "Clock", "Temperature", "Power"]
    assert lines["Model"] in (tmp_path / "support.txt").read_text()
    assert not (tmp_path / "data").exists()


def test_each_fault_is_named_with_what_to_do(tmp_path):
    (tmp_path / "smearbox.sqlite").write_bytes(b"no database" * 100)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/thin-0001.zip").write_bytes(b"no bundle")
    status, lines = doctor(tmp_path, "usb:999")
    assert status == 1
    assert "cable" in lines["Camera"] and "damaged" in lines["Model"] and "damaged" in lines["Storage"]

import pytest

from smearbox.settings import Settings, SettingsError, load_settings

TEXT = 'language = "fr"\n\n[thresholds]\nwhite_cells_per_ul = 6000\n'


def load(folder, content):
    (folder / "settings.toml").write_bytes(content)
    return load_settings(folder)


def test_no_file_means_the_defaults(tmp_path):
    assert load_settings(tmp_path / "not-made-yet") == Settings()


@pytest.mark.parametrize("content", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig")])
def test_it_reads_the_same_as_notepad_saves_it(tmp_path, content):
    settings = load(tmp_path, content)
    assert (settings.language, settings.thresholds.white_cells_per_ul) == ("fr", 6000)
    assert settings.thresholds.negative_standard_fields == 100


def test_the_ending_that_notepad_adds_and_a_capital_do_no_harm(tmp_path):
    (tmp_path / "settings.toml.txt").write_text('language = "FR"')
    assert load_settings(tmp_path).language == "fr"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'langauge = "fr"', "langauge: there is no such setting"),
        (b"[thresholds]\nwhite_cells = 1", "thresholds.white_cells: there is no such setting"),
        (b"[thresholds]\nwhite_cells_per_ul = 8.000", "white_cells_per_ul must be a whole number"),
        (b"[thresholds]\nwhite_cells_per_ul = 8,000", "line 2"),
        (b"[thresholds]\nshort_count_cells = 900", "must not exceed long_count_cells"),
        (b'language = "de"', "'en', 'fr' or 'pt'"),
        (TEXT.encode("utf-16"), "UTF-8"),
        (b"#" * 100_000, "larger than"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, cause):
    with pytest.raises(SettingsError, match=cause):
        load(tmp_path, content)

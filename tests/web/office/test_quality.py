from registers import enter, negative, positive
from smearbox.records.examinations import Purpose
from staff import signed_in

SAMPLE = "/quality?month=2026-03"


def test_a_second_read_is_blind_by_another_reader_and_final(box, ama):
    missed = enter(box.database, "P-1", negative())
    weak = enter(box.database, "P-2", positive(11), white_cells_per_ul=8000)
    kofi = signed_in(box, "Kofi", administrator=False)
    blind = kofi.post("/quality/draw?month=2026-03").text
    assert "P-2" in blind
    assert not any(word in blind for word in ("Positive", "Negative", "440"))
    assert "440" not in kofi.get(f"/quality/second-reads/{weak}").text

    assert "Another reader must" in ama.post(f"/quality/second-reads/{weak}", outcome="negative").text
    assert 'id="cells-error"' in kofi.post(f"/quality/second-reads/{weak}", outcome="positive", parasites="25").text
    page = kofi.post(f"/quality/second-reads/{weak}", outcome="positive", parasites="25", cells="500").text
    assert all(words in page for words in ("Positive, 440/µL", "Positive, 400/µL", "✓ Agree"))
    assert "✗ Disagree" in kofi.post(f"/quality/second-reads/{missed}", outcome="positive").text
    assert "already" in kofi.post(f"/quality/second-reads/{missed}", outcome="negative").text

    box.clock.time = box.clock.time.replace(year=2026, month=4, day=2)
    assert "1 of 2 (50%)" in kofi.get("/quality/agreement").text


def test_a_control_slide_is_compared_with_what_the_administrator_knows(box, ama):
    ama.post("/administration/controls", code="QC-1", outcome="positive", per_ul="1,000")
    assert "QC-1" not in ama.get("/quality/controls").text
    enter(box.database, "QC-1", positive(10), purpose=Purpose.CONTROL)
    page = ama.get("/quality/controls").text
    assert all(words in page for words in ("Positive, 1,000/µL", "Positive, 400/µL", "Counts differ"))
    assert "Readers on control slides" in ama.get("/quality/agreement").text
    assert "QC-1" not in ama.post("/administration/controls/remove", code="QC-1").text

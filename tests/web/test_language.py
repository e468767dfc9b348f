from staff import Visitor, signed_in
from stations import running


def spoken(client, phone="de"):
    return client.get("/first-use", headers={"Accept-Language": phone}).text.split('lang="')[1][:2]


def test_a_box_speaks_the_phones_language_until_the_clinic_chooses(tmp_path):
    with running(tmp_path) as box:
        assert [spoken(box.client, phone) for phone in ("de", "pt-MZ,en;q=0.5", "fr-SN,fr;q=0.9")] == ["en", "pt", "fr"]
    with running(tmp_path, settings={"language": "fr"}) as box:
        assert spoken(box.client, "pt") == "fr"


def test_a_readers_language_follows_them_to_another_phone(tmp_path):
    with running(tmp_path, demo=False) as box:
        signed_in(box).post("/language", language="pt")
        other = Visitor(box)
        assert "Nova lâmina" in other.sign_in("Ama").text

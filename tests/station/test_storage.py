import cv2
import numpy as np

from smearbox.records.pictures import give_up_pictures, remove_strays
from smearbox.records.reviewed import confirmed_crops
from stations import running, wait_for


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def pictured(box, slide):
    return [field["id"] for field in box.get(f"/slides/{slide['id']}/fields")["fields"] if field["picture"]]


def test_pictures_give_way_unreviewed_first_then_rejected_then_confirmed_and_never_an_open_slides(tmp_path):
    with running(tmp_path) as box:
        box.press(signed := box.start("SIGNED"), 3)
        confirmed, rejected, unreviewed = pictured(box, signed)
        box.post(f"/fields/{confirmed}/marks", x=0.5, y=0.5)
        box.decide([box.post(f"/fields/{rejected}/marks", x=0.5, y=0.5)["id"]], "rejected", was="confirmed")
        before = box.sign(signed, outcome="positive", species=["vivax"])
        box.press(still_open := box.start("OPEN"))

        (parasite,) = [each["id"] for each in box.get(f"/fields/{confirmed}")["suspects"] if each["marked"]]
        crop = decoded(box.client.get(f"/api/suspects/{parasite}.jpg").data)

        left = []
        while give_up_pictures(box.database, box.pictures, most=10):
            left.append(pictured(box, signed))
        assert left == [[confirmed, rejected], [confirmed], []]
        assert len(pictured(box, still_open)) == len(list(box.pictures.names())) == 1
        assert box.get(f"/examinations/{signed['serial']}") == before
        (kept,) = confirmed_crops(box.database, box.pictures, signed["serial"], limit=6)
        assert kept == box.client.get(f"/api/suspects/{parasite}.jpg").data
        assert cv2.absdiff(decoded(kept), crop).mean() < 2
        assert "is not kept" in box.client.get(f"/fields/{unreviewed}").text
        assert box.client.get(f"/examinations/{signed['serial']}").status_code == 200


def test_the_station_makes_room_by_itself_only_once_the_card_is_nearly_full(tmp_path):
    card = {"free": 2**30}
    with running(tmp_path, space=lambda _folder: (card["free"], 2**35)) as box:
        box.press(slide := box.start())
        box.sign(slide, outcome="negative", method="eye", despite=["suspects-undecided"])
        assert pictured(box, slide)
        card["free"] = 2**28
        wait_for(lambda: not list(box.pictures.names()))
        assert box.client.get("/healthz").json["storage"] == "ok"


def test_only_pictures_that_no_field_names_are_strays(tmp_path):
    with running(tmp_path) as box:
        box.press(box.start())
        (kept,) = box.pictures.names()
        box.pictures.add(b"left by a power cut", kept[:2] + "0" * 30)
        remove_strays(box.database, box.pictures, kept[:2])
        assert list(box.pictures.names()) == [kept]

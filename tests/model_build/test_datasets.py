import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.terms import Label, LifeStage
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import DatasetError
from smearbox_train.datasets.marks import number

HEADER = "Image_ID,class,confidence,ymin,xmin,ymax,xmax\n"
LACUNA = HEADER + "a.jpg,Trophozoite,1,10,20.5,30,50\na.jpg,WBC,1,40,60,90,120\nb.jpg,NEG,1,0,0,0,0\n"


def write(root, files):
    """Writes text files, and a 200 x 100 picture for each name without text."""
    for name, text in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(path), np.full((100, 200, 3), (200, 180, 220), np.uint8))
        else:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def marks(dataset):
    return {field.path.name: [(m.label, m.stage, m.box) for m in field.marks] for field in dataset.fields}


def voc(*objects, tag="name"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    lines = [f"<object><{tag}>{name}</{tag}><bndbox>{corners.format(*box)}</bndbox></object>" for name, *box in objects]
    return "\n".join(["<annotation>", *lines, "</annotation>"])


@pytest.mark.parametrize(
    "text",
    [
        LACUNA,
        "\ufeff" + LACUNA.replace("\n", "\r\n"),
        LACUNA.replace(",", ";").replace("20.5", "20,5"),
        LACUNA.replace(",", "\t"),
        "Lacuna labels\n\n" + LACUNA.upper() + ",,,,,,\n\n",
    ],
)
def test_the_lacuna_csv_as_people_save_it(tmp_path, text):
    write(tmp_path, {"Train.csv": text, "images/a.jpg": None, "images/b.jpg": None})
    dataset = read_dataset(tmp_path / "Train.csv")
    assert marks(dataset) == {
        "a.jpg": [(Label.PARASITE, LifeStage.TROPHOZOITE, (20.5, 10, 29.5, 20)), (Label.WBC, None, (60, 40, 60, 50))],
        "b.jpg": [],
    }
    assert all(field.knows_all(Label.PARASITE) for field in dataset.fields)


@pytest.mark.parametrize("text", ["1220.5", "1220,5", "1,220.5", "1.220,5", "1\xa0220,5"])
def test_a_coordinate_as_spreadsheets_write_it(text):
    assert number("here", text) == 1220.5


def test_makereres_voc_has_label_tags_fractions_and_empty_fields(tmp_path):
    files = {"annotation/a.xml": voc(("plasmodium", 10.5, 20, 50.5, 60), tag="label"), "annotation/b.xml": voc()}
    write(tmp_path, files | {"images/a.jpg": None, "images/b.jpg": None})
    expected = {"a.jpg": [(Label.PARASITE, None, (10.5, 20, 40, 40))], "b.jpg": []}
    assert marks(read_dataset(tmp_path / "annotation")) == expected


def test_m5s_inverted_and_stray_boxes_are_mended_and_listed(tmp_path):
    labels = voc(("ring", 50, 60, 10, 20), ("schizont", 180, 80, 230, 120), ("gametocyte", 300, 0, 340, 40))
    write(tmp_path, {"Annotations/HCM/train/1000x/a.xml": labels, "Images/HCM/train/1000x/a.png": None})
    dataset = read_dataset(tmp_path / "Annotations/HCM/train/1000x")
    assert [mark[1:] for mark in marks(dataset)["a.png"]] == [
        (LifeStage.RING, (10, 20, 40, 40)),
        (LifeStage.SCHIZONT, (180, 80, 20, 20)),
    ]
    assert [problem.split("a.xml, ")[1] for problem in dataset.bad_boxes] == [
        "line 2: inverted, mended",
        "line 3: partly outside the picture, cut",
        "line 4: empty or outside the picture, dropped",
    ]


def test_a_yolo_export_with_its_own_class_names(tmp_path):
    files = {"data.yaml": "names: [Pf, debris]", "train/labels/a.txt": "0 0.5 0.5 0.1 0.2\r\n\r\n1 .2 .2 .1 .1"}
    write(tmp_path, files | {"train/images/a.jpg": None, "train/images/b.jpg": None})
    dataset = read_dataset(tmp_path / "train", classes={"pf": "parasite", "debris": "ignore"})
    assert marks(dataset) == {"a.jpg": [(Label.PARASITE, None, (90, 40, 20, 20))], "b.jpg": []}


def test_coco_keeps_complete_iscrowd_and_its_own_scale(tmp_path):
    coco = {
        "info": {"complete": ["WBC"]},
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100, "um_per_px": 0.1, "group": "g"}],
        "categories": [{"id": 3, "name": "parasite"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 30, 40], "iscrowd": 1}],
    }
    (field,) = read_dataset(write(tmp_path, {"set.json": json.dumps(coco)}) / "set.json", um_per_px=0.3).fields
    assert (field.um_per_px, field.group, field.marks[0].unsure) == (0.1, "g", True)
    assert (field.knows_all(Label.PARASITE), field.knows_all(Label.WBC)) == (False, True)


@pytest.mark.parametrize(
    ("files", "read", "message"),
    [
        ({"t.csv": HEADER + "a.jpg,WBC,1,1,2,x,4"}, "t.csv", r"t.csv, line 2: expected a number, found 'x'"),
        ({"t.csv": HEADER + "\nc.jpg,WBC,1,1,2,3,4"}, "t.csv", r"t.csv, line 3: there is no picture 'c.jpg'"),
        ({"t.csv": HEADER + "a.jpg,Cat,1,1,2,3,4"}, "t.csv", r"t.csv, line 2: the class 'Cat' is unknown"),
        ({"t.csv": HEADER + 'a.jpg,WBC,1,1,2,3,"1,220"'}, "t.csv", r"t.csv, line 2: 1,220 may be thousands"),
        ({"t.csv": LACUNA.encode("utf-16")}, "t.csv", r"t.csv.*UTF-8"),
        ({"a.xml": voc(("ring", 1, 2, 3, ""))}, ".", r"a.xml, line 2: expected a number"),
        ({"a.xml": "<annotation>\n<object>\n</annotation>"}, ".", r"a.xml, line 3: mismatched tag"),
        ({"data.yaml": "names: [ring]", "a.txt": "0 .5 .5 .1 .1\n4 .5 .5 .1 .1"}, ".", r"a.txt, line 2: expected"),
        ({"t.json": '{"images":\n[}'}, "t.json", r"t.json.*line 2"),
    ],
)
def test_a_bad_label_file_is_named_with_its_line(tmp_path, files, read, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write(tmp_path, files | {"a.jpg": None}) / read)


_JUNK = st.text('0123456789.,;"<>/- \t\nabWBCjpg', max_size=12)


@given(st.sampled_from([("t.csv", LACUNA), ("a.xml", voc(("ring", 1, 2, 30, 40)))]), st.integers(0, 150), _JUNK)
def test_damaged_labels_give_boxes_within_the_picture_or_a_refusal(tmp_path_factory, sample, place, junk):
    name, text = sample
    root = write(tmp_path_factory.mktemp("set"), {name: text[:place] + junk + text[place + 2 :], "a.jpg": None})
    write(root, {"b.jpg": None})
    try:
        dataset = read_dataset(root / name if name == "t.csv" else root)
    except DatasetError as error:
        assert name in str(error)
    else:
        for x, y, width, height in (mark.box for field in dataset.fields for mark in field.marks):
            assert 0 <= x < x + width <= 200
            assert 0 <= y < y + height <= 100


def test_inspect_reports_counts_a_wrong_scale_and_leaks(run, tmp_path):
    write(tmp_path, {"a.csv": LACUNA, "b.csv": HEADER + "a.jpg,WBC,1,40,60,90,120", "a.jpg": None, "b.jpg": None})
    said = run("inspect", tmp_path / "a.csv", tmp_path / "b.csv", "--um-per-px", 1, "--samples", tmp_path / "out")
    assert "2 fields in 2 groups, 1 without a mark" in said
    assert "check the scale" in said
    assert "share 1 groups: a" in said
    assert cv2.imread(str(tmp_path / "out" / "samples-1.jpg")).any()


def outline(x, y):
    return [x, y, x + 10, y, x + 10, y + 10, x, y + 10]


def boxes_of(folder, *segmentations):
    """The boxes of annotations that each have a class of their own, and one box around the whole picture."""
    labels = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 0, "name": "parasite"}, {"id": 1, "name": "wbc"}],
        "annotations": [
            {"image_id": 1, "category_id": category, "bbox": [0, 0, 200, 100], "segmentation": segmentation}
            for category, segmentation in enumerate(segmentations)
        ],
    }
    write(folder, {"labels.json": json.dumps(labels), "a.jpg": None})
    return [box for _, _, box in marks(read_dataset(folder / "labels.json"))["a.jpg"]]


def test_a_classs_merged_outlines_are_each_an_object(tmp_path):
    boxes = boxes_of(tmp_path, [outline(0, 0), outline(150, 80)], [outline(50, 50), outline(62, 50)])
    assert boxes == [(0, 0, 10, 10), (150, 80, 10, 10), (50, 50, 10, 10), (62, 50, 10, 10)]


def test_the_lobes_of_one_object_keep_their_box(tmp_path):
    assert boxes_of(tmp_path, [outline(50, 50), outline(62, 50)]) == [(0, 0, 200, 100)]


@pytest.mark.parametrize("counts", [[105, 2, 98, 2, 14843, 2, 98, 2, 4848], r"Y32R30i\>0WcA0^d4"])
def test_objects_painted_into_one_mask_are_each_an_object(tmp_path, counts):
    assert boxes_of(tmp_path, {"size": [100, 200], "counts": counts}) == [(1, 5, 2, 2), (150, 50, 2, 2)]

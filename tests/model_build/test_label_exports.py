"""Labels as the labelling tools export them."""

import json
import shutil
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Label, LifeStage
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import DatasetError, load_picture

BOX = (20, 30, 20, 10)
ROW = "0 0.15 0.35 0.1 0.1\n"
PICTURE = None


def write(root, files):
    """Writes text files, and for each PICTURE one of 200 x 100 with a stained spot at BOX."""
    for name, text in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is PICTURE:
            # Without a camera's noise, the glass would be an editor's fill.
            glass = np.random.default_rng(0).normal((200, 180, 220), 2, (100, 200, 3)).astype(np.uint8)
            cv2.imwrite(str(path), cv2.rectangle(glass, BOX, (90, 40, 120), -1))
        else:
            path.write_text(text)
    return root


def coco(*names, size=(200, 100), info=None, category="parasite", **annotation):
    return json.dumps(
        {
            "info": info or {"year": "", "description": ""},
            "images": [
                {"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(names)
            ],
            "categories": [{"id": 0, "name": "unused-supercategory"}, {"id": 1, "name": category}],
            "annotations": [{"image_id": n, "category_id": 1, "bbox": BOX} | annotation for n in range(len(names))],
        }
    )


def voc(name="parasite", size=(200, 100), shape=None, filename=""):
    shape = shape or "<bndbox><xmin>20</xmin><ymin>30</ymin><xmax>40</xmax><ymax>40</ymax></bndbox>"
    attributes = "<attributes><attribute><name>rotation</name><value>0</value></attribute></attributes>"
    return (
        f"<annotation><filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object>{attributes}<name>{name}</name>{shape}</object></annotation>"
    )


def read(path, **options):
    """The fields, and all that was said while reading them."""
    notes = []
    return read_dataset(path, warn=notes.append, **options).fields, "\n".join(notes)


_OUTLINE = "<polygon><x1>20</x1><y1>30</y1><x2>40</x2><y2>35</y2><x3>25</x3><y3>40</y3></polygon>"
# The first file of each is its label file.
EXPORTS = {
    "standard COCO": {"annotations/instances_train2017.json": coco("a.jpg"), "train2017/a.jpg": PICTURE},
    "CVAT COCO": {
        "annotations/instances_default.json": coco("a.jpg", attributes={"occluded": False, "rotation": 0.0}),
        "annotations/person_keypoints_default.json": coco("a.jpg"),
        "images/default/a.jpg": PICTURE,
    },
    "CVAT brush": {
        "a.json": coco("a.jpg", iscrowd=1, segmentation={"counts": [1], "size": [100, 200]}, attributes={"a": 1}),
        "a.jpg": PICTURE,
    },
    "CVAT turned box": {"a.json": coco("a.jpg", bbox=[25, 25, 10, 20], attributes={"rotation": 90}), "a.jpg": PICTURE},
    "COCO polygon": {"a.json": coco("a.jpg", bbox=[], segmentation=[[20, 30, 40, 35, 25, 40]]), "a.jpg": PICTURE},
    "Label Studio on Windows": {
        "result.json": coco("..\\..\\media\\upload\\4\\cb0618f6-a.jpg"),
        "images/cb0618f6-a.jpg": PICTURE,
    },
    "Label Studio, own pictures": {"result.json": coco("/data/upload/4/cb0618f6-a.jpg"), "images/A.JPG": PICTURE},
    "Label Studio URL": {"result.json": coco("/data/local-files/?d=day%201/a%20b.jpg"), "images/a b.jpg": PICTURE},
    "Roboflow COCO": {"train/_annotations.coco.json": coco("a.jpg"), "train/a.jpg": PICTURE, "README.dataset.txt": "#"},
    "CVAT YOLO": {
        "obj.data": "classes = 1\nnames = data/obj.names",
        "obj.names": "parasite\n",
        "train.txt": "data/obj_train_data/a.jpg\n",
        "obj_train_data/a.txt": ROW,
        "obj_train_data/a.jpg": PICTURE,
    },
    "CVAT Ultralytics": {
        "train.txt": "data/images/train/a.jpg\n",
        "data.yaml": "names:\n  0: parasite\npath: .\ntrain: train.txt",
        "labels/train/a.txt": ROW.strip() + " 7",
        "images/train/a.jpg": PICTURE,
    },
    "Label Studio YOLO": {
        "notes.json": '{"categories": [{"id": 3, "name": "Parasites"}]}',
        "classes.txt": "Parasites\n",
        "labels/cb0618f6-a.txt": "3" + ROW[1:],
        "images/a.jpg": PICTURE,
    },
    "Roboflow polygon": {
        "data.yaml": "train: ../train/images\nnames: ['P. falciparum']",
        "train/labels/a.txt": "0 0.1 0.3 0.2 0.35 0.15 0.4",
        "train/images/a.jpg": PICTURE,
    },
    "Roboflow Darknet": {"train/_darknet.labels": "parasite", "train/a.txt": ROW, "train/a.jpg": PICTURE},
    "LabelImg YOLO": {"classes.txt": "parasite\r\n", "a.txt": ROW, "a.jpg": PICTURE},
    "LabelImg VOC": {"a.xml": voc(size=(0, 0)), "a.jpg": PICTURE},
    "VOC for a renamed file": {"b.xml": voc(filename="a.jpg"), "a.jpg": PICTURE},
    "VOC polygon": {"a.xml": voc(shape=_OUTLINE), "a.jpg": PICTURE},
    "CVAT VOC": {
        "Annotations/a.xml": voc(),
        "labelmap.txt": "background:0,0,0::",
        "ImageSets/Main/default.txt": "a",
        "JPEGImages/a.jpg": PICTURE,
        "SegmentationClass/a.png": PICTURE,
    },
}


@pytest.mark.parametrize("named", ["folder", "file", "zip"])
@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_read_by_its_folder_its_file_or_its_zip(tmp_path, tool, named):
    path = write(tmp_path / "set", EXPORTS[tool])
    if named == "file":
        path /= next(iter(EXPORTS[tool]))
    if named == "zip":
        shutil.make_archive(str(path), "zip", tmp_path, "set")
        shutil.rmtree(path)
        path = path.with_suffix(".zip")
    (field,), said = read(path)
    assert [(mark.label, mark.box, mark.unsure) for mark in field.marks] == [(Label.PARASITE, BOX, False)]
    assert (load_picture(field.path).shape, field.knows_all(Label.PARASITE), said) == ((100, 200, 3), True, "")


def test_splits_with_the_same_picture_names_keep_their_own(tmp_path):
    labels = {f"annotations/instances_{split}.json": coco("a.jpg") for split in ("train", "val", "test")}
    write(tmp_path, labels | {"images/train/a.jpg": PICTURE, "images/valid/a.jpg": PICTURE})
    assert read(tmp_path / "annotations/instances_val.json")[0][0].path == tmp_path / "images/valid/a.jpg"
    assert "missing" in read(tmp_path / "annotations/instances_test.json")[1]
    assert "Several splits" in read(tmp_path)[1]


def test_a_study_keeps_its_slides_and_stages_through_cvat(tmp_path):
    names = ["one/1.jpg", "one/2.jpg", "two/1.jpg"]
    labels = {"annotations/instances_default.json": coco(*names, attributes={"stage": "ring", "score": 0.9})}
    fields, _ = read(write(tmp_path, labels | {f"images/default/{name}": PICTURE for name in names}))
    assert [field.path for field in fields] == [tmp_path / "images/default" / name for name in names]
    assert [(field.group, field.marks[0].stage) for field in fields] == [
        (g, LifeStage.RING) for g in ("one", "one", "two")
    ]


def test_roboflows_copies_of_a_picture_share_a_group(tmp_path):
    names = ["a_jpg.rf.01ab.jpg", "a_jpg.rf.ff02.jpg"]
    fields, _ = read(write(tmp_path, {"_annotations.coco.json": coco(*names)} | dict.fromkeys(names, PICTURE)))
    assert {field.group for field in fields} == {"a_jpg"}


def set_orientation(path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    with Image.open(path) as image:
        image.copy().save(path, exif=exif)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("ignored", [True, False])
@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_boxes_follow_an_exif_rotation_whichever_way_they_were_drawn(tmp_path, kind, ignored, orientation):
    set_orientation(write(tmp_path, {"a.png": PICTURE}) / "a.png", orientation)
    with Image.open(tmp_path / "a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))[..., 1]
    spot = cv2.boundingRect((upright < 100).astype(np.uint8))
    (x, y, w, h), (width, height) = (BOX, (200, 100)) if ignored else (spot, upright.shape[::-1])
    row = f"0 {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}"
    labels = {"a.json": coco("a.png", size=(width, height), bbox=[x, y, w, h])}
    (field,), said = read(write(tmp_path, labels if kind == "coco" else {"classes.txt": "ring", "a.txt": row}))
    assert (field.marks[0].box, field.size) == (pytest.approx(spot), upright.shape[::-1])
    assert ("do not show which way" in said) == (kind == "yolo" or orientation < 5)


def test_a_rotation_that_nothing_settles_is_said_and_follows_the_rest_of_its_set(tmp_path):
    write(tmp_path, {"classes.txt": "ring", "a.txt": "0 .5 .1 .1 .1", "a.png": PICTURE})
    set_orientation(tmp_path / "a.png", 3)
    (field,), said = read(tmp_path)
    assert field.marks[0].centre == (100, 10)
    assert "may be misplaced" in said
    set_orientation(write(tmp_path, {"b.txt": ROW, "b.png": PICTURE}) / "b.png", 3)
    assert read(tmp_path)[0][0].marks[0].centre == (100, 90)


def test_boxes_follow_a_picture_that_was_shrunk_after_labelling(tmp_path):
    (field,), said = read(write(tmp_path, {"a.xml": voc(size=(400, 200)), "a.jpg": PICTURE}))
    assert field.marks[0].box == (10, 15, 10, 5)
    assert "resized" in said


def test_an_empty_yolo_file_is_a_picture_with_no_objects_and_a_missing_one_is_left_out(tmp_path):
    pictures = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], PICTURE)
    fields, said = read(write(tmp_path, {"classes.txt": "ring", "a.txt": ROW, "b.txt": ""} | pictures))
    assert [(len(field.marks), field.knows_all(Label.PARASITE)) for field in fields] == [(1, True), (0, True)]
    assert "Empty label files" in said
    assert "left out" in said


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"a.txt": ""}, "a.txt"),
        ({"a.txt": "Exposure: 20 ms"}, "a.txt"),
        ({"a.txt": "", "classes.txt": "ring"}, "no marks at all"),
        ({"classes.txt": "ring"}, "without any label file"),
        ({"labels.csv": ""}, "labels.csv"),
        ({"labels.json": "{}"}, "labels.json"),
        ({"export.zip": ""}, "export.zip"),
        ({"r.json": '{"images": [{"id": 1, "file_name": "a.jpg", "width": null, "height": null}]}'}, "no marks at all"),
    ],
)
def test_a_folder_with_label_files_is_not_unlabelled_in_silence(tmp_path, files, note):
    (field,), said = read(write(tmp_path, files | {"a.jpg": PICTURE}))
    assert not field.knows_all(Label.PARASITE)
    assert note in said


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"result.json": ""}, "result.json is empty"),
        ({"result.json": coco("a.jpg")[:20]}, "result.json.*EOF"),
        ({"a.xml": ""}, "a.xml is empty"),
        ({"a.xml": voc()[:-20]}, "a.xml, line 1"),
        ({"a.txt": "\0" * 40, "classes.txt": "ring"}, "a.txt, line 1"),
        ({"a.txt": ROW + "0 0.2 0.", "classes.txt": "ring"}, "a.txt, line 2"),
        ({"a.txt": "0 30 35 20 10", "classes.txt": "ring"}, "from 0 to 1"),
        ({"a.txt": ROW}, '--class "0=ignore"'),
        ({"b.txt": ROW, "classes.txt": "ring"}, "b.txt: no picture"),
        ({"a.json": '{"shapes": [], "imagePath": "a.jpg"}'}, "a.json holds labels that cannot be read"),
        ({"annotations.xml": "<annotations><image/></annotations>"}, "annotations.xml holds labels"),
        ({"old.json": coco("a.jpg"), "new.json": coco("a.jpg")}, "both label a.jpg"),
        ({"a.xml": voc(size=(100, 200))}, "drawn on 100 x 200"),
        ({"r.json": coco("b.jpg"), "x/b.jpg": PICTURE, "y/b.jpg": PICTURE}, "b.jpg may be"),
    ],
)
def test_labels_that_are_damaged_or_ambiguous_are_refused(tmp_path, files, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write(tmp_path, files | {"a.jpg": PICTURE}))


def test_a_zipped_picture_meets_the_same_checks_as_a_loose_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("labels.json", coco("a.png"))
        archive.writestr("a.png", cv2.imencode(".png", np.zeros((100, 200), np.uint8))[1].tobytes())
    with pytest.raises(SmearboxError, match="grey-scale"):
        load_picture(read_dataset(tmp_path / "set.zip").fields[0].path)


def test_classes_are_mapped_on_the_command_line(run, tmp_path):
    labels = {"a.xml": voc("Pf"), "b.xml": voc("Platelets"), "c.xml": voc("smudge")}
    write(tmp_path, labels | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], PICTURE))
    assert "'Pf' is unknown, as are 'smudge'" in run("inspect", tmp_path, status=1)
    said = run("inspect", tmp_path, "--class", "pf=Ring", "--class", "smudge=ignore")
    assert "1 parasite (complete), 1 ring" in said
    assert "'Platelets', which is taken as background" in said
    assert "is not NAME=CLASS" in run("inspect", tmp_path, "--class", "Pf=worm", status=2)


def test_inspect_does_not_load_tensorflow():
    check = "import sys, smearbox_train.cli.inspect; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)

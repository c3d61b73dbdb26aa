"""Picture files, folders and video through the command. A network that changes nothing shows what was read."""

import json

import anylane
import numpy as np
import OpenEXR
import pytest
from PIL import Image, ImageCms, ImageOps
from skimage.measure import points_in_poly
from tiny_models import MEAN_COLOUR, UNCHANGED_PICTURE, detector, model, photograph, random

PHOTO = Image.fromarray(photograph(37, 50))
TWO_BOXES = detector([[16, 20, 48, 40, 0.9, 1], [2, 50, 10, 60, 0.5, 0]], {"names": "['cat', 'собака']"})


@pytest.fixture
def copy(command, tmp_path):
    (tmp_path / "same.onnx").write_bytes(UNCHANGED_PICTURE)

    def run(source, target="out.png", status=0):
        result = command("upscale", "same.onnx", source, "-o", target, status=status)
        return result.stderr if status else tmp_path / target

    return run


def pixels(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode or image.mode)).astype(int)


@pytest.mark.parametrize(
    ("name", "mode", "settings", "read_as"),
    [
        ("a.jpg", "RGB", {"progressive": True}, "RGB"),
        ("фото 1.JPEG", "L", {}, "L"),
        ("a.jpg", "CMYK", {}, "RGB"),
        ("really a jpeg.png", "RGB", {"format": "JPEG"}, "RGB"),
        ("a.png", "P", {"transparency": 3}, "RGBA"),
        ("a.png", "1", {}, "L"),
        ("a.png", "LA", {}, "LA"),
    ],
)
def test_reads_what_pillow_reads(copy, tmp_path, name, mode, settings, read_as):
    PHOTO.convert(mode).save(tmp_path / name, **settings)
    np.testing.assert_allclose(pixels(copy(name)), pixels(tmp_path / name, read_as), atol=mode == "CMYK")


@pytest.mark.parametrize(("name", "orientation"), [*(("a.jpg", code) for code in range(1, 9)), ("a.png", 6)])
def test_pictures_are_turned_upright(copy, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    PHOTO.save(tmp_path / name, exif=exif)
    np.testing.assert_array_equal(pixels(copy(name)), pixels(tmp_path / name))


def test_exif_is_found_wherever_it_lies(copy, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    for name in ("a.jpg", "a.png"):
        PHOTO.save(tmp_path / name, exif=exif)
    jpeg, png = (tmp_path / "a.jpg").read_bytes(), (tmp_path / "a.png").read_bytes()
    (tmp_path / "b.jpg").write_bytes(jpeg[:2] + b"\xff\xfe\x00\x09comment" + jpeg[2:])
    chunk = png[png.index(b"eXIf") - 4 : png.index(b"IDAT") - 4]
    (tmp_path / "b.png").write_bytes(png[:-12].replace(chunk, b"") + chunk + png[-12:])
    for kind in ("jpg", "png"):
        np.testing.assert_array_equal(pixels(copy(f"b.{kind}")), pixels(tmp_path / f"a.{kind}"))


def test_a_jpegs_harmless_oddity_hides_no_damage(copy, tmp_path):
    PHOTO.save(tmp_path / "a.jpg", restart_marker_blocks=1)
    odd = (tmp_path / "a.jpg").read_bytes().replace(b"\xff\xdb", b"stray\xff\xdb", 1)
    (tmp_path / "odd.jpg").write_bytes(odd + b"\xff\xda and a phone's trailer")
    np.testing.assert_array_equal(pixels(copy("odd.jpg")), pixels(tmp_path / "a.jpg"))
    lacks_table = odd.replace(b"\x03\x01\x00\x02\x11", b"\x03\x01\x33\x02\x11")
    for content, message in [(odd[:-200], "cut short"), (lacks_table, "Huffman table")]:
        (tmp_path / "bad.jpg").write_bytes(content)
        assert message in copy("bad.jpg", status=1)


def test_depth_and_colour_profile_are_kept(copy, tmp_path):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 7), np.uint16)
    Image.fromarray(deep).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(pixels(copy("deep.png")), deep)

    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    PHOTO.save(tmp_path / "a.jpg", icc_profile=profile)
    with Image.open(copy(copy("a.jpg"), "again.jpg")) as again:
        assert again.info["icc_profile"] == profile
    assert np.abs(pixels(tmp_path / "again.jpg") - pixels(tmp_path / "a.jpg")).mean() < 2


@pytest.mark.parametrize(
    ("names", "dtype", "compression", "tiled"),
    [
        (["R", "G", "B", "A"], np.float16, OpenEXR.PIZ_COMPRESSION, False),
        (["R", "G", "B"], np.float32, OpenEXR.ZIP_COMPRESSION, True),
        (["normal.X", "normal.Y", "normal.Z"], np.float16, OpenEXR.NO_COMPRESSION, False),
    ],
)
def test_exr_files_keep_their_values(copy, tmp_path, names, dtype, compression, tiled):
    planes = (100 * random(len(names), 41, 70)).astype(dtype)
    header = {"compression": compression, "type": OpenEXR.tiledimage if tiled else OpenEXR.scanlineimage}
    if tiled:
        header["tiles"] = OpenEXR.TileDescription()
    channels = {**dict(zip(names, planes, strict=True)), "depth": random(41, 70)}
    OpenEXR.File(header, channels).write(str(tmp_path / "a.exr"))
    (written,) = OpenEXR.File(str(copy("a.exr", "out.exr"))).channels().values()
    np.testing.assert_allclose(written.pixels, planes.transpose(1, 2, 0), atol=1e-4)


def test_an_exr_layer_is_not_guessed(copy, tmp_path):
    def write(*layers):
        planes = {f"View.{layer}.{letter}": np.float32([[layer == "Combined"]]) for layer in layers for letter in "RGB"}
        OpenEXR.File({"type": OpenEXR.scanlineimage}, planes).write(str(tmp_path / "a.exr"))

    write("AO", "Combined", "Emit")
    assert pixels(copy("a.exr")).tolist() == [[[255, 255, 255]]]
    write("AO", "Emit")
    assert "View.AO.R and View.Emit.R" in copy("a.exr", status=1)


def test_floats_are_linear_and_integers_srgb(copy, tmp_path):
    (tmp_path / "a.pfm").write_bytes(b"PF\n1 2\n1.0\n" + np.array([0, 0.2159, 9, 1, 1, 0], ">f4").tobytes())
    assert pixels(copy("a.pfm")).tolist() == [[[255, 255, 0]], [[0, 128, 255]]]
    content = copy("out.png", "back.pfm").read_bytes()
    assert content[:-24] == b"PF\n1 2\n-1.0\n"
    np.testing.assert_allclose(np.frombuffer(content[-24:], "<f4"), [0, 0.2159, 1, 1, 1, 0], atol=1e-4)


def test_only_exr_colour_is_premultiplied(copy, tmp_path):
    Image.new("RGBA", (1, 1), (255, 128, 0, 51)).save(tmp_path / "a.png")
    (written,) = OpenEXR.File(str(copy("a.png", "a.exr"))).channels().values()
    np.testing.assert_allclose(written.pixels, [[[0.2, 0.2 * 0.2159, 0, 0.2]]], atol=1e-4)
    assert pixels(copy("a.exr")).tolist() == [[[255, 128, 0, 51]]]


@pytest.mark.parametrize(("job", "key"), [("classify", "classes"), ("detect", "detections")])
def test_linear_pictures_are_recognised_as_their_srgb(command, copy, tmp_path, job, key):
    text = "(float[1,3,8,8] x) => (float[1,7,64] y) { s = Reshape(x, flat)\n y = Concat<axis = 1>(boxes, s) }"
    scores = model(text, flat=np.array([1, 3, 64]), boxes=np.full((1, 4, 64), 2, np.float32))
    (tmp_path / "model.onnx").write_bytes(MEAN_COLOUR if job == "classify" else scores)
    PHOTO.save(tmp_path / "a.png")
    lines = command(job, "model.onnx", "a.png", copy("a.png", "a.pfm"), "--json").stdout.splitlines()
    srgb, linear = (json.loads(line)[key] for line in lines)
    assert srgb and linear == srgb


def test_bad_files_in_a_folder_do_not_stop_the_rest(copy, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    PHOTO.save(folder / "good.png")
    good = {"good.png", *(copy("in/good.png", f"in/good.{kind}").name for kind in ("jpg", "exr", "pfm"))}
    for name in good:
        content = (folder / name).read_bytes()
        (folder / name.replace("good", "cut")).write_bytes(content[: len(content) * 2 // 3])
    (folder / "empty.png").touch()
    (folder / "huge.pfm").write_text("PF\n999999 999999\n-1\n")
    (folder / "notes.txt").write_text("not a picture, and not taken for one")
    PHOTO.save(folder / "other.bmp")
    PHOTO.save(folder / "web.jfif")
    errors = copy("in", "out", status=1)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*good, "web.jfif.png"}
    assert errors.count("anylane: in/") == 7


def test_outputs_never_replace_inputs_or_each_other(command, copy, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        PHOTO.save(tmp_path / folder / "x.jpg")
    before = (tmp_path / "a/x.jpg").read_bytes()
    assert "would replace an input" in copy("a", "b/../a", status=1)
    assert [path.read_bytes() for path in (tmp_path / "a").iterdir()] == [before]
    assert "another output" in command("upscale", "same.onnx", "a", "b", "-o", "out", status=1).stderr
    assert "must name a folder" in command("upscale", "same.onnx", "a", "b", "-o", "out.png", status=1).stderr
    assert "must end in" in copy("a/x.jpg", "out.bmp", status=1)


def test_classify_takes_labels_from_the_model_or_a_file(command, tmp_path):
    (tmp_path / "colour.onnx").write_bytes(MEAN_COLOUR)
    for index, colour in enumerate(["blue", "red", "lime"] * 3):
        Image.new("RGB", (20 + index, 10), colour).save(tmp_path / f"{index}.png")
    lines = command("classify", "colour.onnx", ".", "--json", "--top", 1).stdout.splitlines()
    assert [json.loads(line)["classes"][0]["name"] for line in lines] == ["bl'ue: синий", "red", "it's green"] * 3

    (tmp_path / "labels.txt").write_bytes("\ufeffrouge \t\r\nvert\r\nbleu\r\n\r\n".encode())
    assert " 0  rouge\n" in command("classify", "colour.onnx", "1.png", "--labels", "labels.txt").stdout
    (tmp_path / "labels.txt").write_text("one\ntwo")
    assert "2 labels" in command("classify", "colour.onnx", "1.png", "--labels", "labels.txt", status=1).stderr


def test_detect_writes_every_format(command, tmp_path):
    (tmp_path / "yolo.onnx").write_bytes(TWO_BOXES)
    Image.new("L", (256, 256)).save(tmp_path / "0042.png")
    result = command("detect", "yolo.onnx", "0042.png", "--json", "--yolo", "text", "--coco", "coco.json", "-o", "out")
    first = json.loads(result.stdout)["detections"][0]
    assert first == {"class": 1, "name": "собака", "score": pytest.approx(0.9), "box": [64, 80, 192, 160]}
    assert (tmp_path / "text/0042.txt").read_text().splitlines()[0] == "1 0.5 0.46875 0.5 0.3125"
    coco = json.loads((tmp_path / "coco.json").read_text())[0]
    assert coco == {"image_id": 42, "category_id": 2, "bbox": [64, 80, 128, 80], "score": pytest.approx(0.9)}
    drawn = pixels(tmp_path / "out/0042.png").any(axis=2)
    assert drawn[80:160, 64].all() and drawn[160, 64:192].all() and not drawn[83:157, 67:189].any()


def test_a_name_is_drawn_if_the_font_has_its_letters(command, tmp_path):
    def drawn(names):
        (tmp_path / "yolo.onnx").write_bytes(detector([[2, 30, 60, 60, 0.9, 0]], {"names": names}))
        command("detect", "yolo.onnx", "a.png", "-o", "out.png")
        return pixels(tmp_path / "out.png").tobytes()

    Image.new("RGB", (128, 128)).save(tmp_path / "a.png")
    assert drawn("['猫']") == drawn("[]") != drawn("['кот']") != drawn("['кит']")


@pytest.mark.parametrize("box", [[8, 8, 40, 30], [0, 0, 64, 64], [8, 0, 40, 64]])
def test_masks_are_coco_run_lengths(command, tmp_path, box):
    content = detector([[*box, 0.9, 0, 1]], prototypes=random(1, 16, 16) + 1)
    (tmp_path / "yolo.onnx").write_bytes(content)
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    counts = json.loads(command("detect", "yolo.onnx", "a.png", "--json").stdout)["detections"][0]["mask"]["counts"]
    decoded = np.repeat(np.arange(len(counts)) % 2, counts).reshape(64, 64).T
    np.testing.assert_array_equal(decoded, anylane.Detector(content)(np.zeros((64, 64), np.uint8))[0].mask)


def test_yolo_polygons_cover_just_the_mask(command, tmp_path):
    """Noise makes many parts and holes."""
    content = detector([[5, 0, 64, 50, 0.9, 3, 1]], prototypes=random(1, 16, 16))
    (tmp_path / "yolo.onnx").write_bytes(content)
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    command("detect", "yolo.onnx", "a.png", "--yolo", ".")
    index, *numbers = np.loadtxt(tmp_path / "a.txt")
    polygon, centres = (
        np.reshape(numbers, (-1, 2)) * 64,
        np.mgrid[:64, :64][::-1].reshape(2, -1).T + np.array([0.5001, 0.5]),
    )
    inside = points_in_poly(centres, polygon.round()).reshape(64, 64)
    assert index == 3
    np.testing.assert_array_equal(inside, anylane.Detector(content)(np.zeros((64, 64), np.uint8))[0].mask)


@pytest.mark.parametrize(("first", "categories"), [("person", [1, 13, 67, 90]), ("pear", [1, 12, 61, 80])])
def test_cocos_own_classes_get_its_numbers(command, tmp_path, first, categories):
    names = str([first, *"x" * 78, "toothbrush"])
    (tmp_path / "yolo.onnx").write_bytes(
        detector([[1, 1, 9, 9, 0.5, index] for index in (0, 11, 60, 79)], {"names": names})
    )
    PHOTO.save(tmp_path / "a.png")
    command("detect", "yolo.onnx", "a.png", "--coco", "coco.json")
    assert [entry["category_id"] for entry in json.loads((tmp_path / "coco.json").read_text())] == categories


def test_coco_results_are_neither_lost_nor_mixed(command, tmp_path):
    (tmp_path / "yolo.onnx").write_bytes(TWO_BOXES)
    for name in ("7.png", "007.jpg"):
        PHOTO.save(tmp_path / name)
    assert "has the id 7" in command("detect", "yolo.onnx", ".", "--coco", "coco.json", status=1).stderr
    command("detect", "yolo.onnx", "missing.png", "--coco", "coco.json", status=1)
    assert len(json.loads((tmp_path / "coco.json").read_text())) == 2
    assert not command("detect", "yolo.onnx", "7.png", "--coco", "7.png/coco.json", status=1).stdout


def test_several_detectors_keep_the_order_and_pass_over_a_bad_file(command, tmp_path):
    (tmp_path / "yolo.onnx").write_bytes(TWO_BOXES)
    for index in range(1, 12):
        Image.new("RGB", (64 * index, 64 * index)).save(tmp_path / f"{index:02}.png")
    (tmp_path / "05.png").write_text("not a picture")
    lines = command("detect", "yolo.onnx", ".", "--json", "-d", "cpu", "--threads", 4, status=1).stdout.splitlines()
    assert [json.loads(line)["detections"][0]["box"][0] / 16 for line in lines] == [1, 2, 3, 4, *range(6, 12)]

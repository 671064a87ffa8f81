import json
import logging
import signal
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from filelock import FileLock
from segment_anything import modeling

from detectors.labelling import checkpoint
from detectors.labelling.patches import Patch
from detectors.labelling.plausibility import Implausible, checked_arfc, checked_sam
from detectors.labelling.sam import TiledSam
from detectors.weights import SHIPPED_DETECTOR
from pipeline.cli import common, labels, main
from sources.datasets.refined import OVERLAY, read_entries, read_refined
from sources.errors import InputError
from tests.support import IRWATCH, eventually, read_lines

# A 12 x 4 wing, a 2 x 2 dot and empty sky, each in a loose box; and one outside, which is dropped.
BOXES = [[14, 14, 24, 16], [64, 15, 14, 12], [40, 42, 14, 12], [120, 10, 10, 10]]
WING = np.s_[20:24, 20:32]
METHODS = ["sam", "arfc-wahnet", "rejected"]


def picture():
    image = np.random.default_rng(0).integers(59, 62, (64, 96), np.uint8)
    image[WING] = image[20:22, 70:72] = 200
    return image


def write_set(folder, count, boxes=BOXES):
    (folder / "images").mkdir(parents=True)
    for n in range(count):
        cv2.imwrite(str(folder / "images" / f"{n}.png"), picture())
    document = {
        "categories": [{"id": 1, "name": "drone"}],
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(count)],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": box} for n in range(count) for box in boxes
        ],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tiny_sam():
    return modeling.Sam(
        modeling.ImageEncoderViT(img_size=256, embed_dim=8, depth=1, num_heads=1, out_chans=16),
        modeling.PromptEncoder(16, (16, 16), (256, 256), 4),
        modeling.MaskDecoder(
            transformer_dim=16, transformer=modeling.TwoWayTransformer(1, 16, 1, 16)
        ),
    )


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "data", 3)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """An original checkpoint of an untrained SAM, which the hub also gives."""
    path = tmp_path / "sam.pth"
    torch.save(tiny_sam().state_dict(), path)
    monkeypatch.setitem(checkpoint._SIZES, 8, "tiny")
    monkeypatch.setitem(checkpoint.sam_model_registry, "tiny", tiny_sam)
    monkeypatch.setattr(checkpoint, "fetch", lambda: path)
    return path


@pytest.fixture
def passes(tiny, monkeypatch):
    """The size of each pass of a stand-in for SAM, whose favourite mask is the prompt box."""
    sizes = []

    def masks(self, patches, grid):
        sizes.append(len(patches))
        bright = [cv2.dilate(patch.pixels, np.ones((3, 3))) > 100 for patch in patches]
        return [[patch.boxed(), mask] for patch, mask in zip(patches, bright, strict=True)]

    monkeypatch.setattr(TiledSam, "masks", masks)
    return sizes


@pytest.fixture
def refine(monkeypatch, caplog, out, models):
    """Runs the command in this process, which has torch loaded; gives its status and last words."""
    monkeypatch.setattr(common, "stop_on_signals", threading.Event)
    monkeypatch.setattr(labels, "open_backend", lambda *_, **__: models.refiner.backend)
    caplog.set_level(logging.INFO, "irwatch")

    def run(*arguments, out=out):
        words = ["irwatch", "refine-labels", *arguments, "--out", out, "--device", "cpu"]
        monkeypatch.setattr(sys, "argv", list(map(str, words)))
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, caplog.messages[-1]

    return run


def test_each_target_gets_the_model_that_suits_it(refine, data, out, passes):
    before = contents(data)
    assert refine(data, "--sam-every", 2)[0] == 0
    assert contents(data) == before
    assert read_lines(out / OVERLAY)[0]["labelled_by"] == "model"
    assert cv2.imread(str(out / "sheet.png")).any()
    assert sum(passes) == 4  # the wing and the empty sky of two images; never the dot
    refined = read_refined(out)
    assert [outline.method for outline in refined["0"]] == METHODS
    assert refined["1"][0].method == "arfc-wahnet"
    wing, dot, sky = refined["2"]
    assert (wing.corner, wing.box.tolist()) == ((20, 20), [19, 19, 14, 6])
    assert wing.mask.shape == (4, 12) and wing.mask.all()
    assert np.abs(dot.box - [69, 19, 4, 4]).max() <= 2
    assert sky.box.tolist() == BOXES[2]
    assert sky.mask is None


def test_targets_share_passes_across_images(refine, tmp_path, out, passes):
    assert refine(write_set(tmp_path / "many", 5, BOXES[:1]))[0] == 0
    assert passes == [4, 1]
    assert len(read_refined(out)) == 5


def test_an_original_checkpoint_runs_and_its_refusals_are_recorded(refine, data, out, tiny):
    assert refine(data, "--checkpoint", tiny)[0] == 0
    sky = next(read_entries(out)).targets[2]
    assert set(sky.refusals) == {"sam", "arfc-wahnet"}


def test_every_nth_frame_of_a_clip(refine, sequence, out):
    assert refine(sequence, "--every", 30, "--sam-every", 0)[0] == 0
    assert list(read_refined(out)) == ["flight/0", "flight/30", "flight/60"]


def test_resumes_after_a_cut_line(refine, data, out, passes):
    refine(data)
    whole, sheet = (out / OVERLAY).read_bytes(), (out / "sheet.png").read_bytes()
    (out / OVERLAY).write_bytes(whole[:-20])
    with pytest.raises(InputError, match=f"{OVERLAY}, line 4: damaged"):
        read_refined(out)
    passes.clear()
    assert refine(data)[0] == 0
    assert sum(passes) == 2
    assert ((out / OVERLAY).read_bytes(), (out / "sheet.png").read_bytes()) == (whole, sheet)


def test_resumes_after_a_kill(refine, tmp_path, out, spawn):
    data = write_set(tmp_path / "long", 100, BOXES[:1])
    first = spawn(*IRWATCH, "refine-labels", data, "--sam-every", 0, "--out", out)
    eventually(lambda: (out / OVERLAY).exists() and (out / OVERLAY).read_text().count("\n") > 1)
    first.stop(signal.SIGKILL)
    assert refine(data, "--sam-every", 0)[0] == 0
    assert [entry.name for entry in read_entries(out)] == [str(n) for n in range(100)]


def test_a_run_resumes_only_as_it_began(refine, data, tmp_path, out):
    refine(data, "--sam-every", 0)
    before = contents(out)
    status, message = refine(data, "--sam-every", 0, "--every", 2)
    assert status == 2 and "another --every" in message
    status, message = refine(write_set(tmp_path / "other", 1, BOXES[:2]), "--sam-every", 0)
    assert status == 2 and "other boxes" in message
    assert contents(out) == before
    with FileLock(out / ".lock"):
        assert "another run" in refine(data, "--sam-every", 0)[1]


def test_never_writes_among_the_originals(refine, data, tmp_path):
    (tmp_path / "link").symlink_to(data)
    before = contents(data)
    for path, out in [
        (data, data),
        (data, data / "new"),
        (data, tmp_path / "link" / "new"),
        (data, tmp_path),
        (data / "labels.json", data),
        (data / "labels.json", data / "images"),
        (data / "labels.json", data / "images" / "0.png"),
    ]:
        status, message = refine(path, "--sam-every", 0, out=out)
        assert status == 2 and "--out" in message
    assert contents(data) == before


def test_mistakes_are_named(refine, data, tmp_path):
    for arguments, words in [
        ([tmp_path / "absent"], "no such file"),
        ([data / "images"], "no labelled images"),
        ([data, "--weights", SHIPPED_DETECTOR], "a detector's weights"),
        ([write_set(tmp_path / "nan", 1, [[np.nan, 1, 2, 3]])], "a finite number"),
        ([data, data], "a second image named 0"),
    ]:
        status, message = refine(*arguments, "--sam-every", 0)
        assert status == 2 and words in message


def test_bad_checkpoints(refine, data, tmp_path, out, tiny):
    (tmp_path / "cut.pth").write_bytes(tiny.read_bytes()[:999])
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    # Whole, but with an object that only a full unpickler would build.
    tensors = tiny_sam().state_dict()
    tensors._metadata["note"] = Path()
    torch.save(tensors, tmp_path / "object.pth")
    for name in ["absent.pth", "cut.pth", "other.pth", "object.pth", SHIPPED_DETECTOR]:
        status, message = refine(data, "--checkpoint", tmp_path / name)
        assert status == 2 and message.startswith(f"{tmp_path / name}: ")
    assert not (out / OVERLAY).exists()


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ('"version":1', '"version":2', 1),
        ('"mask":["', '"mask":["1', 2),
        ('"box":[', '"box":[1,', 2),
    ],
)
def test_damage_is_placed(refine, data, out, old, new, line):
    refine(data, "--sam-every", 0)
    (out / OVERLAY).write_text((out / OVERLAY).read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"{OVERLAY}, line {line}: "):
        read_refined(out)


@pytest.mark.parametrize(
    ("check", "area", "reason"),
    [
        (checked_sam, np.s_[:0], "empty"),
        (checked_sam, np.s_[14:30, 14:38], "fills the box"),
        (checked_sam, np.s_[20:44, 20:32], "leaks"),
        (checked_sam, np.s_[26:29, 16:22], "no contrast"),
        (checked_sam, np.s_[15:29, 17:35], "mostly background"),
        (checked_sam, np.s_[20:24, 20:25], "only a part"),
        (checked_arfc, np.s_[:0], "empty"),
        (checked_arfc, np.s_[21:23, 20:32:11], "several objects"),
        (checked_arfc, np.s_[20:44, 20:32], "leaks"),
        (checked_arfc, np.s_[26:29, 16:22], "no contrast"),
    ],
)
def test_implausible_masks(check, area, reason):
    patch, mask = Patch.around(picture(), np.array(BOXES[0])), np.zeros((64, 96), np.uint8)
    mask[area] = 1
    with pytest.raises(Implausible, match=reason):
        check(patch.crop.cut(mask) > 0, patch)


def test_a_cold_target_at_the_edge_stays_in_the_frame():
    patch = Patch.around(255 - picture()[:, 24:], np.array([-6, 14, 20, 16]))
    assert checked_sam(patch.pixels < 100, patch).sum() == 4 * 8


def test_the_hubs_sam_outlines_each_tile():
    try:
        path = checkpoint.fetch()
    except InputError as error:
        pytest.skip(str(error))
    sam = checkpoint.load_sam(path)
    # Cut down to the top left 256 px of its input, for a sixteenth of the time.
    encoder, prompts = sam.image_encoder, sam.prompt_encoder
    encoder.img_size, encoder.pos_embed.data = 256, encoder.pos_embed[:, :16, :16]
    prompts.input_image_size, prompts.image_embedding_size = (256, 256), (16, 16)
    for block in (block for block in encoder.blocks if not block.window_size):
        for table in (block.attn.rel_pos_h, block.attn.rel_pos_w):
            table.data = table[48:-48]
    patches = [
        Patch.around(picture(), np.array(BOXES[0])),
        Patch.around(picture().T.copy(), np.array([14, 14, 16, 24])),
        Patch.around(picture(), np.array([18, 18, 20, 12])),
    ]
    for patch, masks in zip(patches, TiledSam(sam, "cpu").masks(patches, 2), strict=True):
        wing = patch.pixels > 100
        assert max((mask & wing).sum() / (mask | wing).sum() for mask in masks) > 0.5

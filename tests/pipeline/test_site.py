import shutil

import pytest

from pipeline.cli.site import plan_site
from pipeline.site import MAX_CAMERAS, load_site
from sources.errors import InputError
from tests.support import ROOT, complaint, irwatch

CAMERA = "cameras:\n  north:\n    source: sim\n"


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "site.yaml").write_bytes(text.encode())
        return tmp_path / "site.yaml"

    return write


def test_the_examples_load(tmp_path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "x")
    irwatch("keys", tmp_path / "keys")
    plans = [
        plan_site(shutil.copy(p, tmp_path) and tmp_path / p.name, [])
        for p in ROOT.glob("configs/site*")
    ]
    assert sorted(len(plan.sources) for plan in plans) == [1, 3]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("", "holds no settings"),
        ("node: a", "cameras: missing"),
        ("camera:\n  a: {source: sim}", "camera: unknown key; did you mean `cameras`?"),
        (
            "cameras:\n  north:\n    sorce: sim",
            "cameras.north.sorce: unknown key; did you mean `source`",
        ),
        ("cameras:\n  north:\n", "cameras.north: should be lines of"),
        ("cameras:\n  north: rtsp://me:hush@camera/", "cameras.north: should be lines of"),
        ("cameras:\n- source: sim", "cameras: should be lines of"),
        ("cameras:\n  <b>=1+1: {source: sim}", "use up to 64 letters"),
        ("cameras:\n  north:\n    source: gone.mp4", "cameras.north.source: "),
        ("cameras:\n  north:\n    source: rtsp:/me:hush@camera", "starts with rtsp://"),
        (CAMERA + "  north:\n    source: sim", "line 4: this key is already used"),
        (CAMERA + "\tfps: 9", "line 4: has a tab"),
        (CAMERA + "node:\xa0a\nstate: b", "line 4: has a tab or a no-break space"),
        (CAMERA + "sensitivity: 1", "sensitivity: unknown key; check its indentation"),
        (CAMERA + "alerts: {sensitivity: 50}", "alerts.sensitivity: input should be less"),
        (CAMERA + "alerts: {sensitivity: nan}", "alerts.sensitivity: "),
        (CAMERA + "alerts: {classes: [gull]}", "alerts.classes.0: input should be 'drone'"),
        (CAMERA + "publish: 5556", "publish: 5556: not an address"),
        (CAMERA + "http: 0.0.0.0:80", "http: 0.0.0.0:80: other machines"),
        (
            CAMERA + "    zones: {a: [[0, 0], [640, 0], [640, 512]]}",
            "zones.a.1.0: give corners as fractions",
        ),
        (CAMERA + "    ignore: {a: [[0, 0], [1, 1]]}", "ignore.a: give 3 to"),
        (CAMERA + "    zones: {a: [[0, 0], [1, 1], [.5, .5]]}", "one line"),
        (
            CAMERA + "    password: ${IRWATCH_UNSET}",
            "line 4: the environment variable IRWATCH_UNSET",
        ),
        *((CAMERA + f"    password: {mark}hush", "quotes") for mark in "#&*!@%`[{"),
        (CAMERA + "    password: [hush]", "quotes"),
        ("cameras: {a: {source: sim, password:hush}}", "cameras.a.password: unknown key"),
        (CAMERA + "    pose: {heading_deg: 90}", "pose.hfov_deg: missing"),
        (CAMERA + "    pose: {hfov_deg: 24, latitude: 5}", "both latitude and longitude"),
        (CAMERA + "outputs: {type: cot}", "outputs: should be a list"),
        *(
            (CAMERA + f"outputs: [{{{output}}}]", wanted)
            for output, wanted in [
                ("url: 'udp://a:1'", "outputs.0: has no `type`"),
                ("type: hush", "use one of 'cot'"),
                ("type: cot", "outputs.0.cot.url: missing"),
                ("type: cot, url: 'udp://hush'", "like udp://HOST:PORT"),
                ("type: cot, url: 'udp://a:1'", "needs the place of camera `north`"),
                ("type: cot, url: 'tls://a:1'", "needs `ca` and `certificate`"),
                ("type: mqtt, url: 'mqtt://me:hush@a'", "a login has keys of its own"),
                ("type: mqtt, url: 'mqtt://a', ca: x", "would not encrypt"),
                ("type: mqtt, url: 'mqtts://a', ca: x", "x is not a readable PEM"),
                ("type: mqtt, url: 'mqtt://a', topic: 'a/#'", "topic: "),
                ("type: mqtt, url: 'mqtt://a', cameras: [south]", "no camera `south`"),
                ("type: webhook, url: 'a/hush'", "like https://HOST"),
                ('type: webhook, url: "http://a", headers: {A: "hush\\nB: 1"}', "on one line"),
            ]
        ),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("a: &a [*a]", "nested too deeply"),
        ("#" * 300_000, "larger than"),
        (
            "a0: &a0 {k: 1}\n"
            + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
            "fewer aliases",
        ),
        ("cameras:\n" + "".join(f"  c{n}: {{source: sim}}\n" for n in range(33)), "at most 32"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_names_the_file_and_its_place_and_no_secret(written, text, wanted):
    with pytest.raises(InputError) as refusal:
        plan_site(written(text), [])
    message = str(refusal.value)
    assert "site.yaml" in message and wanted in message
    assert "hush" not in message and "\n" not in message


@pytest.mark.parametrize(
    "password", ["0123", "12:30", "1e3", "off", "1_000", "2020-01-01", "a$b", "a#b"]
)
def test_a_password_is_read_as_it_was_typed(written, password):
    camera = load_site(written(f"{CAMERA}    password: {password}")).cameras["north"]
    assert camera.password.get_secret_value() == password and password not in repr(camera)


def test_a_variable_is_put_in_once_and_stays_text(written, monkeypatch):
    monkeypatch.setenv("SECRET", "${HOME}\nnode: x")
    site = load_site(written(CAMERA + "    password: a${SECRET}$${b}"))
    assert site.cameras["north"].password.get_secret_value() == "a${HOME}\nnode: x${b}"


def test_files_as_people_save_them_mean_the_same(written):
    clean = load_site(written(CAMERA))
    for text in (
        "\ufeff" + CAMERA,
        CAMERA.replace("\n", "\r\n"),
        f"---\n{CAMERA}    zones:\nalerts:\n",
    ):
        assert load_site(written(text)) == clean


def test_cameras_inherit_and_options_override(written, tmp_path, sequence):
    (tmp_path / "clip").symlink_to(sequence)
    path = written(
        "state: here\nsearch_interval: 1\nalerts: {classes: [bird], sensitivity: 0.9}\ncameras:\n"
        "  1: &base {source: clip}\n  cam0: {<<: *base, alerts: {sensitivity: 0.1}}"
    )
    site = plan_site(path, ["sim"], search_interval=0.0, state=None).site
    assert (site.state, site.search_interval) == (tmp_path / "here", 0)
    alerts = {name: (c.alerts.classes, c.alerts.sensitivity) for name, c in site.cameras.items()}
    assert alerts == {"1": (["bird"], 0.9), "cam0": (["bird"], 0.1), "cam1": (["bird"], 0.9)}
    with pytest.raises(InputError, match="more than 32 cameras"):
        plan_site(None, ["sim"] * (MAX_CAMERAS + 1))


def test_check_says_what_each_camera_delivers(written):
    done = irwatch("check", "-c", ROOT / "configs/site.yaml")
    assert done.returncode == 0
    assert done.stdout == "ok: north (sim): 640x512, 8-bit, 25.0 frames a second\n"
    assert "fsp: unknown key" in complaint(irwatch("check", "-c", written(CAMERA + "    fsp: 9")))

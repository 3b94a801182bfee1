"""The three views, in real Chromium with a fake camera."""

import json
import re

import numpy as np
import pytest
from facepeak.app.bench import sample_clip, there_and_back
from PIL import Image
from playwright.sync_api import expect

from benchmarks.clips import write_video
from benchmarks.rig import CHROMIUM, chromium, running_app

from .support import need, read_csv, scene

expect.set_options(timeout=40_000)
CHEEK = 105, 136
CLIP = sample_clip(320, 240, 30)


@pytest.fixture(scope="module")
def url():
    need(CHROMIUM, "Chromium")
    with running_app() as (address, _):
        yield address


@pytest.fixture(scope="module")
def browser(url, tmp_path_factory):
    camera = write_video(tmp_path_factory.mktemp("camera") / "a.y4m", CLIP, codec="wrapped_avframe")
    with chromium(camera) as opened:
        yield opened


@pytest.fixture
def page(browser):
    opened = browser.new_page(permissions=["camera"])
    problems = []
    opened.on("pageerror", problems.append)
    opened.on(
        "request",
        lambda r: re.match(r"http://127\.0\.0\.1:|blob:|data:", r.url) or problems.append(r.url),
    )
    yield opened
    opened.close()
    assert not problems


def part(page, name):
    return page.locator(f'[data-id="{name}"]')


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label, exact=True).click()
    return started.value.path()


def next_frames(page):
    wait = "new Promise(done => document.addEventListener('facepeak-frame', done))"
    for _ in range(3):
        page.evaluate(f"{wait}.then(() => null)")


def test_the_live_view_shows_the_overlay_and_obeys_its_controls(page, url):
    def cheek_and_corner():
        next_frames(page)
        snapshot = np.asarray(Image.open(download(page, "Snapshot")).convert("RGB")).astype(int)
        # The bottom corners differ by 30 or more, however the clip sways.
        return snapshot[CHEEK], snapshot[200:, :40].mean()

    page.goto(url)
    expect(part(page, "stats")).to_have_text(re.compile(r"\d+ FPS · \d+ ms · \w+"))
    expect(part(page, "bars")).to_contain_text(re.compile(r"happy(9\d|100)%"))
    (red, _, blue), mirrored_corner = cheek_and_corner()
    tinted = blue - red
    part(page, "legend").get_by_text("face").click()
    part(page, "mirror").uncheck()
    (red, _, blue), corner = cheek_and_corner()
    assert blue - red < tinted - 40 and corner - mirrored_corner > 25
    part(page, "fine").check()
    expect(part(page, "legend").get_by_role("button")).to_have_count(18)
    assert {row["expression"] for row in read_csv(download(page, "Timeline CSV"))} == {"happy"}
    part(page, "power").click()
    expect(part(page, "message")).to_have_text("The camera is off.")


@pytest.mark.parametrize(
    ("error", "message"), [("NotFoundError", "No camera found"), ("NotAllowedError", "blocked")]
)
def test_a_camera_problem_is_told_and_recovered_from(page, url, error, message):
    page.add_init_script(
        f"navigator.mediaDevices.getUserMedia = () => Promise.reject({{name: '{error}'}})"
    )
    page.goto(url)
    expect(part(page, "message")).to_contain_text(message)
    page.evaluate("delete navigator.mediaDevices.getUserMedia")
    expect(part(page, "message")).to_be_hidden()


def test_no_face_is_told(page, url):
    page.add_init_script("""navigator.mediaDevices.getUserMedia = async () => {
        const canvas = document.createElement("canvas");
        setInterval(() => canvas.getContext("2d").fillRect(0, 0, 300, 150), 50);
        return canvas.captureStream();
    }""")
    page.goto(url)
    expect(part(page, "message")).to_have_text("No face in view")


def test_a_lost_connection_is_told_and_recovered_from(page):
    with running_app() as (address, _):
        page.goto(address)
        expect(part(page, "stats")).to_contain_text("FPS")
    expect(part(page, "message")).to_contain_text("connection to facepeak was lost")
    with running_app("--port", address.rpartition(":")[2]):
        expect(part(page, "message")).to_be_hidden()


def test_the_photo_view(page, url, tmp_path):
    page.goto(url)
    page.get_by_role("tab", name="Photo").click()
    page.locator("#photo-sample button").first.click()
    expect(page.locator(".fp-cards h3")).to_have_text("happy")
    assert json.loads(download(page, "JSON").read_text())[0]["expression"] == "happy"
    assert np.asarray(Image.open(download(page, "Labels"))).max() == 7
    assert Image.open(download(page, "Overlay")).size == (512, 512)

    Image.fromarray(scene()).save(tmp_path / "wall.png")
    (tmp_path / "<b>bold.jpg").write_text("not a picture")
    for name, message in (
        ("wall.png", "No face found"),
        ("<b>bold.jpg", "bold.jpg: not a picture"),
    ):
        page.locator("#photo-input").get_by_role("button", name="Remove Image").click()
        page.locator("#photo-input input[type=file]").set_input_files(tmp_path / name)
        expect(page.get_by_text(message).first).to_be_visible()


def test_the_video_view_can_be_cancelled_and_plays_its_result(page, url, tmp_path):
    def start(name, frames):
        write_video(tmp_path / name, there_and_back(CLIP, frames), preset="ultrafast")
        page.locator("#video-input input[type=file]").set_input_files(tmp_path / name)
        expect(page.locator("#video-input a[download]")).to_be_visible()
        page.get_by_role("button", name="Analyse").click()

    page.goto(url)
    page.get_by_role("tab", name="Video").click()
    start("long.mp4", 3000)
    expect(page.locator("#video-status")).to_contain_text(re.compile(r"Analysing… [1-9]"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#video-status")).to_have_text("Cancelled.")

    page.locator("#video-input").get_by_role("button", name="Clear").click()
    start("short.mkv", 30)
    expect(page.locator("#video-plots img")).to_have_count(1)
    page.locator("#video-output video").evaluate("video => (video.muted = true, video.play())")
    page.wait_for_function("document.querySelector('#video-output video').currentTime > 0.3")
    assert len(read_csv(download(page, "CSV"))) == 30

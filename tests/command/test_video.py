"""Video files, devices and streams through the command. The ffmpeg program makes the sources and judges the results."""

import contextlib
import http.server
import json
import os
import shlex
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from tiny_models import UNCHANGED_PICTURE, model

DOUBLE = model(
    '(float[1,3,h,w] x) => (float[1,3,a,b] y) { y = Resize<mode = "nearest">(x, , scales) }',
    scales=np.float32([1, 1, 2, 2]),
)
BLUE = [0x30, 0x60, 0xC0]
CLIP = "-f lavfi -i color=0x3060c0:64x48:30000/1001:d=0.6 -f lavfi -i sine=d=0.6"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The command is given the libraries of the ffmpeg on the path."""
    libraries = Path(shutil.which("ffmpeg")).parents[1] / "lib"
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{libraries}:{os.environ.get('LD_LIBRARY_PATH', '')}")
    monkeypatch.chdir(tmp_path)
    Path("same.onnx").write_bytes(UNCHANGED_PICTURE)
    Path("double.onnx").write_bytes(DOUBLE)


@pytest.fixture
def copy(command):
    return lambda source, target, status=0: command(
        "upscale", "same.onnx", source, "-o", target, "--json", "-d", "cpu", status=status
    )


def ffmpeg(arguments, program="ffmpeg"):
    return subprocess.run([program, "-v", "error", *shlex.split(arguments)], capture_output=True, check=True).stdout


def probe(name, entries):
    return json.loads(ffmpeg(f"-of json -show_entries {entries} 'file:{name}'", "ffprobe"))


def picture_times(name):
    frames = probe(name, "frame=media_type,best_effort_timestamp_time")["frames"]
    return np.array([float(frame["best_effort_timestamp_time"]) for frame in frames if frame["media_type"] == "video"])


def first_picture(name, width):
    pixels = ffmpeg(f"-i {name} -frames:v 1 -f rawvideo -pix_fmt rgb24 -")
    return np.frombuffer(pixels, np.uint8).reshape(-1, width, 3).astype(int)


def sound(name):
    """Eight samples a millisecond, from the start of the file."""
    return np.frombuffer(ffmpeg(f"-i {name} -af aresample=8000:first_pts=0 -ac 1 -f f32le -"), np.float32)


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_frames_rate_and_sound_are_kept(command):
    ffmpeg(f"{CLIP} 'file:a:b $c.mp4'")
    lines = command("upscale", "double.onnx", "a:b $c.mp4", "-o", "out.mp4", "--json").stdout.splitlines()
    assert [json.loads(line)["frame"] for line in lines] == list(range(18))
    entries = "stream=codec_type,width,avg_frame_rate,nb_frames,duration"
    pictures, noise = probe("a:b $c.mp4", entries)["streams"]
    assert probe("out.mp4", entries)["streams"] == [{**pictures, "width": 128}, noise]
    np.testing.assert_allclose(first_picture("out.mp4", 128)[0, 0], BLUE, atol=4)


def test_uneven_times_are_kept(copy):
    ffmpeg("-f lavfi -i testsrc=64x48:100:d=1 -vf \"select='eq(pow(round(sqrt(n)),2),n)'\" -fps_mode vfr in.mp4")
    times = np.arange(10) ** 2 / 100
    np.testing.assert_allclose(
        [json.loads(line)["seconds"] for line in copy("in.mp4", "out.mkv").stdout.splitlines()], times
    )
    np.testing.assert_allclose(picture_times("out.mkv"), times)


@pytest.mark.parametrize(
    ("source", "target"),
    [("in.mp4", "out.webm"), ("in.avi", "out.mp4"), ("in.ts", "out.mov"), ("in.mp4", "out.avi"), ("in.mkv", "out.ts")],
)
def test_a_flash_and_a_beep_stay_together(copy, source, target):
    flash, beep = "color=black:64x48:25:d=1,negate=enable=trunc(n/10)", "sine=d=0.6,adelay=400"
    ffmpeg(f"-f lavfi -i {flash} -f lavfi -i {beep} {source}")
    copy(source, target)
    lit = np.frombuffer(ffmpeg(f"-i {target} -fps_mode passthrough -s 1x1 -f rawvideo -pix_fmt gray -"), np.uint8) > 128
    assert (len(lit), lit.sum()) == (25, 15)
    flash_time = picture_times(target)[10] - float(probe(target, "format=start_time")["format"]["start_time"])
    (heard,) = np.nonzero(np.abs(sound(target)) > 0.05)
    np.testing.assert_allclose(heard[[0, -1]] / 8000 - flash_time, [0, 0.6], atol=0.04)


def test_sound_without_orderly_times_is_kept(copy):
    ffmpeg(f"{CLIP} in.wmv part.ts")
    Path("joined.ts").write_bytes(2 * Path("part.ts").read_bytes())
    for source in ("in.wmv", "joined.ts"):
        copy(source, "out.mp4")
        kept, heard = (np.count_nonzero(np.abs(sound(name)) > 0.05) for name in ("out.mp4", source))
        assert kept == pytest.approx(heard, rel=0.03) and heard > 3000


def test_a_phones_video_is_turned_upright_and_odd_sizes_are_padded(copy):
    ffmpeg("-f lavfi -i testsrc=63x47:d=0.1 -c:v png sideways.mov")
    ffmpeg("-display_rotation -90 -i sideways.mov -c copy in.mov")
    copy("in.mov", "out.mp4")
    assert np.abs(first_picture("out.mp4", 48)[:63, :47] - first_picture("in.mov", 47)).mean() < 20


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_video_is_turned_upright(copy, degrees):
    ffmpeg("-f lavfi -i color=white:16x16:d=0.1,pad=48:48:8:0 -c:v png plain.mov")
    ffmpeg(f"-display_rotation {degrees} -display_hflip -i plain.mov -c copy in.mov")
    copy("in.mov", "out.mp4")
    assert np.abs(first_picture("out.mp4", 48) - first_picture("in.mov", 48)).mean() < 5


def test_a_damaged_video_leaves_nothing(copy):
    ffmpeg(f"{CLIP} -movflags faststart whole.mp4 -c:a aac whole.mkv")
    Path("bad.avi").write_text("not a video")
    for kind in ("mp4", "mkv"):
        Path(f"bad.{kind}").write_bytes(Path(f"whole.{kind}").read_bytes()[:-2500])
    for kind, message in [("avi", "is not a video"), ("mp4", "cut short"), ("mkv", "cut short"), ("mov", "No such")]:
        assert message in copy(f"bad.{kind}", "none.mp4", status=1).stderr.split(f"anylane: bad.{kind}: ")[1]
    assert not [*Path().glob("*none*"), *Path().glob(".anylane*")]


def test_a_files_url_is_an_input_too(copy):
    ffmpeg(f"{CLIP} in.mp4")
    assert "would replace an input" in copy(f"file://{Path.cwd()}/in.mp4", "in.mp4", status=1).stderr


def test_ctrl_c_ends_a_device_and_keeps_its_recording():
    device = "lavfi:color=0x3060c0:64x48:20,realtime[out0];sine[out1]"
    arguments = ["anylane", "upscale", "same.onnx", device, "-o", "out.mp4", "--json", "-d", "cpu"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert process.returncode == 0
    np.testing.assert_allclose(picture_times("out.mp4"), np.arange(len(lines)) / 20, atol=1e-3)
    assert np.abs(sound("out.mp4")).max() > 0.1


def test_a_stream_that_breaks_off_is_kept_and_reported(copy):
    class Breaking(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = ffmpeg(f"{CLIP} -f mpegts -")
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Length: {2 * len(content)}\r\n\r\n".encode() + content)

    with serving(Breaking) as address:
        assert "broke off" in copy(address, "out.mp4", status=1).stderr
    assert len(picture_times("out.mp4")) == 18


def test_a_stream(copy):
    ffmpeg(f"{CLIP} -c:a aac -hls_time 0.2 -g 6 live.m3u8")
    with serving(http.server.SimpleHTTPRequestHandler) as address:
        copy(f"{address}/live.m3u8", "out.mp4")
        assert "404" in copy(f"{address}/missing", "none.mp4", status=1).stderr
    np.testing.assert_allclose(np.diff(picture_times("out.mp4")), np.full(17, 1001 / 30000), atol=1e-3)
    assert np.abs(sound("out.mp4")).max() > 0.1

import tracemalloc

import av
import numpy as np
import pytest
from skimage import color
from skimage import data as photos

import scenejax as sj
from scenejax.model.timeline import smoothed


def pan(photo, count, speed=1):
    return [photo[100:164, 100 + speed * n : 196 + speed * n] for n in range(count)]


def test_keyframes_fall_on_cuts_and_at_the_longest_interval(write_video, tmp_path):
    video = write_video(tmp_path / "a.mp4", pan(photos.astronaut(), 23, 3) + pan(photos.coffee(), 7))
    frames = list(sj.data.keyframes(video))
    assert [(round(f.start, 1), round(f.end, 1), f.opens_shot) for f in frames] == [
        (0, 2, True),
        (2, 4, False),
        (4, 4.6, False),
        (4.6, 6, True),
    ]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_video_with_a_rotation_flag_comes_upright(turns, mirror, write_video, tmp_path):
    [upright] = pan(photos.astronaut(), 1)
    stored = np.rot90(upright[:, ::-1] if mirror else upright, -turns)
    [frame] = sj.data.keyframes(write_video(tmp_path / "a.mov", [stored] * 3, 90 * turns, mirror))
    assert np.abs(np.asarray(frame.image, int) - upright).mean() < 5


def test_class_folders_of_videos_are_grouped_by_video(write_video, tmp_path):
    for name, photo in {"people": photos.astronaut(), "drinks": photos.coffee()}.items():
        for number in range(3):
            write_video(tmp_path / name / f"{number}.MP4", pan(photo[20 * number :], 25))
    data = sj.data.load(tmp_path)
    assert len(data) == 18 and data.names[1] == "drinks/0.MP4@2s"
    assert [len({name.partition("@")[0] for name in part.names}) for part in sj.data.split(data)] == [2, 2, 2]


def test_damaged_videos_are_named(write_video, tmp_path):
    whole = write_video(tmp_path / "a/cut.mkv", pan(photos.astronaut(), 60))
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    (tmp_path / "a/text.mp4").write_text("not a video")
    with pytest.raises(sj.InputError, match=r"(?s)cut\.mkv: .*cut short.*text\.mp4: not a video"):
        sj.data.load(tmp_path)


def test_a_long_video_needs_no_more_memory_than_a_short_one(write_video, tmp_path):
    def peak(count):
        video = write_video(tmp_path / f"{count}.mp4", pan(photos.astronaut(), 10) * count)
        tracemalloc.start()
        assert sum(1 for _ in sj.data.keyframes(video)) >= count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200) < 2 * peak(5) + 200_000


def test_smoothing_mends_a_stray_frame_and_follows_a_cut():
    first = np.array([0.9, 0.9, 0.1, 0.9, 0.9, 0.2, 0.9, 0.9])
    opens_shot = np.isin(np.arange(8), [0, 5, 6])
    assert smoothed(np.stack([first, 1 - first], 1), opens_shot).argmax(1).tolist() == [
        0,
        0,
        0,
        0,
        0,
        1,
        0,
        0,
    ]


def write_frames(file, frames, codec="mpeg4", layout="yuv420p", first=0, held=1, sound=0, **tags):
    """Five frames a second, from frame number `first`. The last is `held` for that many frames."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, rate=5)
        audio = container.add_stream("mp2", rate=32_000, layout="mono") if sound else None
        tags |= {"width": frames[0].width, "height": frames[0].height, "pix_fmt": layout}
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        packets = []
        for number, frame in enumerate(frames):
            frame.pts = first + number
            packets += stream.encode(frame)
        packets += stream.encode()
        packets[-1].duration = held
        container.mux(packets)
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 32_000 * sound), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 32_000, 0
            container.mux(audio.encode(silence) + audio.encode())
    return file


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "avi", "ts"])
@pytest.mark.parametrize("oddity", [{"sound": 12}, {"first": 500}, {"held": 60}])
def test_an_intact_video_is_not_called_cut_short(suffix, oddity, tmp_path):
    frames = [av.VideoFrame.from_ndarray(pixels) for pixels in pan(photos.astronaut(), 9)]
    [keyframe] = sj.data.keyframes(write_frames(tmp_path / f"a.{suffix}", frames, **oddity), 1000)
    assert keyframe.start == 0 and keyframe.end > 1.5


@pytest.mark.parametrize(("suffix", "first"), [("mkv", 500), ("avi", 0)])
def test_a_video_that_is_cut_short_is_refused_wherever_it_starts(suffix, first, tmp_path):
    frames = [av.VideoFrame.from_ndarray(pixels) for pixels in pan(photos.astronaut(), 60, 3)]
    file = write_frames(tmp_path / f"a.{suffix}", frames, first=first)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(sj.InputError, match=r"cut short|damaged"):
        list(sj.data.keyframes(file))


def test_a_thermal_video_keeps_its_counts_its_contrast_and_its_cuts(tmp_path):
    shots = [29_000 + 3 * pan(photo, 1)[0].astype(np.uint16) for photo in (photos.camera(), photos.text())]
    frames = [av.VideoFrame.from_ndarray(shot, "gray16le") for shot in shots for _ in range(3)]
    video = write_frames(tmp_path / "a/x.mkv", frames, "ffv1", "gray16le")
    np.testing.assert_array_equal(sj.data.load(tmp_path).stored(), sj.data.from_arrays(shots, "aa").stored())
    assert [np.ptp(frame.image) for frame in sj.data.keyframes(video)] == [255, 255]


def pq_signal(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg_signal(light):
    shown = light * 203 / 1000
    scene = shown * (shown @ [0.2627, 0.6780, 0.0593] + 1e-9)[..., None] ** (-1 / 6)
    return np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.178833 * np.log(np.abs(12 * scene - 0.284669)) + 0.559911
    )


@pytest.mark.parametrize(("transfer", "encode"), [(16, pq_signal), (18, hlg_signal)])
def test_hdr_video_looks_like_the_ordinary_picture(transfer, encode, tmp_path):
    [photo] = pan(photos.astronaut(), 1)
    xyz_to_bt2020 = [
        [1.716651, -0.355671, -0.253366],
        [-0.666684, 1.616481, 0.015769],
        [0.01764, -0.042771, 0.942103],
    ]
    signal = encode(color.rgb2xyz(photo) @ np.transpose(xyz_to_bt2020))
    frame = av.VideoFrame.from_ndarray(np.round(65535 * signal).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv444p10le", dst_colorspace="BT2020")
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    [shown] = sj.data.keyframes(write_frames(tmp_path / "a.mkv", [frame], "ffv1", "yuv444p10le", **tags))
    assert np.abs(np.asarray(shown.image, int) - photo).mean() < 2

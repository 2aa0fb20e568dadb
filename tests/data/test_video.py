import tracemalloc

import numpy as np
import pytest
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

from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmhen.imaging.augment import AUGMENTATIONS, augment, shift
from mmhen.prepare.audit.duplicates import find_leaks
from mmhen.prepare.audit.fingerprint import fingerprint
from mmhen.prepare.saved_work import SavedSteps
from mmhen.structures import Instances, LabelledImage


def leaks(train, test):
    """The pairs found, as indexes in `train` and in `test`."""
    scenes = [*train, *test]
    splits = ["train"] * len(train) + ["test"] * len(test)
    images = [LabelledImage(f"{n}.png", scene[1], split=splits[n]) for n, scene in enumerate(scenes)]
    found = find_leaks(images, [fingerprint(*scene) for scene in scenes], SavedSteps())
    return {(pair.first, pair.second - len(train)) for pair in found}


def unlabelled(scene):
    return scene[0], Instances.of(scene[1].size)


def each_with_its_own(count):
    return {(number, number) for number in range(count)}


@pytest.fixture(scope="module")
def scenes(cage):
    return [cage.scene(seed) for seed in range(30)]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("kind", AUGMENTATIONS)
def test_each_augmented_copy_is_traced_to_its_original_and_no_other(scenes, kind, labelled):
    rng = np.random.default_rng(1)
    train = scenes
    test = [augment(*scene, kind, rng) for scene in scenes[:8]]
    if not labelled:
        train = list(map(unlabelled, train))
        test = list(map(unlabelled, test))
    assert leaks(train, test) == each_with_its_own(8)


def test_two_copies_shifted_opposite_ways_are_siblings_without_their_original(scenes):
    train = [shift(*scene, 15, -10) for scene in scenes]
    assert leaks(train, [shift(*scene, -12, 9) for scene in scenes[:8]]) == each_with_its_own(8)


def test_a_copy_that_was_turned_upside_down_stretched_and_overexposed_is_found(scenes):
    def copy(pixels, birds):
        boxes = (birds.boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 160, 0, 160)) * (1.6, 2, 1.6, 2)
        stretched = cv2.convertScaleAbs(cv2.resize(pixels[::-1], (320, 320)), alpha=1.3, beta=20)
        return stretched, Instances.of((320, 320), birds.labels, boxes=boxes)

    assert leaks(scenes, [copy(*scene) for scene in scenes[:8]]) == each_with_its_own(8)


def test_a_frame_that_two_people_labelled_differently_is_one_frame(scenes):
    train = [(pixels, birds[:3]) for pixels, birds in scenes]
    test = [(pixels, replace(birds, boxes=birds.boxes + 1.5)[3:]) for pixels, birds in scenes[:8]]
    assert leaks(train, test) == each_with_its_own(8)


@pytest.mark.parametrize("birds", [1, 2, 5])
@pytest.mark.parametrize("label", [lambda scene: scene, unlabelled], ids=["labelled", "unlabelled"])
def test_a_shared_background_alone_makes_no_duplicate(cage, birds, label):
    frames = [label(cage.scene(seed, birds)) for seed in range(100, 130)]
    assert leaks(frames[:20], frames[20:]) == set()


def test_a_bird_that_walks_over_a_plain_floor_is_no_shifted_copy():
    def frame(x):
        pixels = cv2.ellipse(
            np.full((120, 160, 3), 90, np.uint8), (x, 60), (14, 9), 0, 0, 360, (230,) * 3, -1
        )
        return pixels, Instances.of((120, 160), [0], boxes=[(x - 14, 51, x + 15, 70)])

    assert leaks([frame(60)], [frame(85)]) == set()


def test_two_frames_of_the_empty_pen_are_background_and_no_duplicates(cage, scenes):
    assert leaks([cage.scene(1, birds=0), *scenes[:5]], [cage.scene(2, birds=0)]) == set()


@pytest.mark.parametrize(("walkers", "duplicate"), [(0, True), (1, True), (5, False), (10, False)])
def test_frames_are_near_duplicates_only_while_most_birds_stay(cage, walkers, duplicate):
    before = cage.outlines(7, birds=10)
    after = cage.outlines(8, birds=walkers) + before[walkers:]
    assert bool(leaks([cage.draw(before, 1)], [cage.draw(after, 2)])) == duplicate


def test_a_crowd_of_copies_within_a_split_does_not_hide_a_leak(scenes):
    brighter = augment(*scenes[0], "brightness", np.random.default_rng(0))
    assert {second for _, second in leaks([scenes[0]] * 30, [brighter] * 30)} == set(range(30))


@pytest.mark.parametrize("birds", [1, 3, 6])
def test_birds_that_walk_in_step_over_a_floor_that_stays_are_no_shifted_copy(cage, birds):
    before = cage.outlines(3, birds)
    assert leaks([cage.draw(before, 1)], [cage.draw([outline + 9 for outline in before], 2)]) == set()


def lookalikes(seed, birds, grain):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(40, 41 + grain, (120, 160, 3), dtype=np.uint8)
    centres = rng.integers((30, 25), (130, 95), (birds, 2))
    for centre in centres.tolist():
        cv2.ellipse(pixels, centre, (15, 10), 0, 0, 360, (220,) * 3, -1)
    return pixels, Instances.of(
        (120, 160), [0] * birds, boxes=np.tile(centres, 2) + np.array([-15, -10, 16, 11])
    )


@pytest.mark.parametrize(("birds", "grain"), [(1, 60), (2, 0), (4, 0), (4, 60)])
def test_shifted_copies_are_told_apart_though_all_birds_look_alike(birds, grain):
    train = [lookalikes(seed, birds, grain) for seed in range(30)]
    assert leaks(train, [shift(*scene, 7, -4) for scene in train[:8]]) == each_with_its_own(8)

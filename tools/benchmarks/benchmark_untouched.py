"""How well untouched frames are told from frames with no birds, in simulated projects."""

from pathlib import Path

import numpy as np

from mmhen.io.checking import Place
from mmhen.io.labels.reading import Annotation, ImageAnnotations, ParseContext
from mmhen.io.labels.untouched import leave_out_untouched
from mmhen.structures import Size

PROJECTS = 200
PATH = Path("project.json")


def left_out(counts: np.ndarray) -> np.ndarray:
    bird = Annotation("hen", Place(PATH), None)
    images = [
        ImageAnnotations(PATH, PATH.parent, f"{number}.png", Size(1, 1), None, [bird] * count, project=PATH)
        for number, count in enumerate(counts)
    ]
    names = {image.name for image in leave_out_untouched(ParseContext(images=images))}
    return np.array([image.name in names for image in images])


def main() -> None:
    random = np.random.default_rng(0)
    print("images, mean birds, empty images left out, second half found, random half found")
    for size in (60, 12):
        for mean in (0.3, 1, 3, 6, 15):
            # Birds act together, so the counts are negative binomial.
            projects = random.poisson(mean * random.gamma(2, 0.5, (PROJECTS, size)))
            shares = [np.array([left_out(counts) for counts in projects])[projects == 0].mean()]
            for undone in (np.indices(projects.shape)[1] >= size / 2, random.random(projects.shape) < 0.5):
                found = np.array([left_out(counts) for counts in np.where(undone, 0, projects)])
                shares.append(found[undone].mean())
            print(size, mean, *(f"{share:.0%}" for share in shares), sep=", ")


if __name__ == "__main__":
    main()

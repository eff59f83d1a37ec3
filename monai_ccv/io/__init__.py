"""Files to tensors and back. No other package knows a file format.

A scan is a float32 `MetaTensor` in the file's own intensities: (C, H, W) for a picture, as a
viewer shows it, or (C, I, J, K) with an affine from voxel to RAS mm. It may not be contiguous.

Finding:
    `find_cases(inputs, like=None, all_series=False, exclude=()) -> Found`
    `find_masks(cases, folder) -> {case name: path}`, leaving out cases that have none
    `find_examples(folder) -> ExampleFiles`, with `.pairs` and `.labels`
    `as_case(path) -> Case`, `fingerprint(paths) -> str`
Reading:
    `read_image(case | path) -> MetaTensor`; `read_grid(case)` has its `.shape`, from the header
    `read_mask(path, image=None, case=None, labels=None) -> Annotation`
    `read_labels(paths | {path: case}, listed=()) -> LabelTable`, the classes that masks hold
    `read_label_file(path) -> marks`, for `listed`; `read_json(path)`
Writing:
    `mask_path(case, output, format=None) -> Path`
    `write_mask(annotation, case=, labels=, path=, description="", format=None)`
    `measure(annotation, value, image) -> (size, unit)`
    `with atomic_write(path) as temporary: ...`

Every fault that a user can mend is an `InputError`.
"""

from .atomic import atomic_write
from .case import Case, fingerprint
from .discovery import Found, as_case, find_cases
from .folders import ExampleFiles, find_examples
from .pairing import find_masks
from .reading import read_drawing, read_grid, read_image, read_labels, read_mask
from .size import measure
from .tables import read_json, read_label_file
from .writing import FORMATS, mask_path, write_mask

__all__ = [
    "FORMATS",
    "Case",
    "ExampleFiles",
    "Found",
    "as_case",
    "atomic_write",
    "find_cases",
    "find_examples",
    "find_masks",
    "fingerprint",
    "mask_path",
    "measure",
    "read_drawing",
    "read_grid",
    "read_image",
    "read_json",
    "read_label_file",
    "read_labels",
    "read_mask",
    "write_mask",
]

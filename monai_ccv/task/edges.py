"""Features find a structure; pixels draw its edge."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from .looks import Look
from .views import Scan, resize

_WIDTH = 16
_REACH = 4  # slices that the network sees on either side
_SHARPNESS = 5.0  # from scores to logits


class EdgeNet(nn.Module):
    """A few convolutions that correct a look's scores from its pixels and their position."""

    def __init__(self, rivalry: Sequence[int], volumes: bool) -> None:
        """Classes with the same number in `rivalry` cannot overlap."""
        super().__init__()
        classes = len(rivalry)
        self.rivalry, self.classes, self.volumes = list(rivalry), classes, volumes
        layers: list[nn.Module] = []
        channels = 3 * classes + 7
        for dilation, deep in ((1, True), (2, True), (4, False), (1, True), (1, False)):
            depth = 3 if deep and volumes else 1
            padding = (depth // 2, dilation, dilation)
            spread = (1, dilation, dilation)
            layers += [
                nn.Conv3d(channels, _WIDTH, (depth, 3, 3), 1, padding, spread),
                nn.LeakyReLU(0.1),
            ]
            nn.init.kaiming_normal_(layers[-2].weight, 0.1)  # type: ignore[arg-type]
            channels = _WIDTH
        self.body, self.out = nn.Sequential(*layers), nn.Conv3d(_WIDTH, classes, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)  # type: ignore[arg-type]

    def forward(self, inputs: Tensor) -> Tensor:
        """(N, cues, slices, h, w) to the chance of each class."""
        features = self.body(inputs.contiguous(memory_format=torch.channels_last_3d))
        odds = ((inputs[:, : self.classes] + self.out(features)) * _SHARPNESS).clamp(-20, 20).exp()
        rivalry = torch.tensor(self.rivalry)
        return odds / (
            1 + torch.einsum("jk,nk...->nj...", (rivalry[:, None] == rivalry).float(), odds)
        )

    def inputs(self, classes: Sequence[int], cues: Tensor) -> Tensor:
        """A look's cues, with background for the classes that the look is not about."""
        maps = cues.new_full((3, self.classes, *cues.shape[1:]), -1)
        maps[:, list(classes)] = cues[: 3 * len(classes)].unflatten(0, (3, -1))
        return torch.cat([*maps, cues[3 * len(classes) :]])

    def refine(self, look: Look, cues: Tensor) -> Look:
        chunks = []
        for z in range(0, cues.shape[1], 48):
            start = max(0, z - _REACH)
            inputs = self.inputs(look.classes, cues[:, start : z + 48 + _REACH])
            chunks.append(self(inputs[None])[0, list(look.classes), z - start :][:, :48])
        return replace(look, scores=torch.cat(chunks, 1))


def cues(look: Look, scan: Scan) -> Tensor:
    """What the network sees: (3 × classes + 7, slices, r, r).

    For each class: its scores, its patches' own scores, and whether a pixel is more like the
    class nearby or like its surroundings. Then the pixels, their local contrast, and their place.
    """
    pixels, side = look.pixels, look.pixels.shape[-1]

    def nearby(maps: Tensor) -> Tensor:
        return resize(resize(maps, 8), side)

    alike = []
    for scores in look.shared:
        inside = ((scores[:, None] - 0.5) * 20).sigmoid()
        near, far = (
            (pixels - nearby(w * pixels) / nearby(w).clamp(min=1e-3)).square().mean(1)
            for w in (inside, 1 - inside)
        )
        alike.append((far - near) / (far + near + 0.05))
    grey = pixels.mean(1, keepdim=True)
    contrast = grey - resize(resize(grey, side // 8), side)
    shared = [pixels, contrast / contrast.std().clamp(min=0.01), scan.places(look.box, side).cpu()]
    return torch.cat(
        [
            2 * look.scores - 1,
            2 * look.own - 1,
            torch.stack(alike),
            torch.cat(shared, 1).transpose(0, 1),
        ]
    )

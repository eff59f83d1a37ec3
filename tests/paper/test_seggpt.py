import shutil

import numpy as np
import pytest
import safetensors.torch
import torch

from monai_ccv.backbones.seggpt import SegGPT
from monai_ccv.cycle.loop import Settings, optimise
from monai_ccv.errors import InputError
from tests.paper.toys import squares

SIDE = 32


@pytest.mark.parametrize("count", [1, 3])
def test_masks_equal_those_of_the_transformers_pipeline(seggpt_folder, count):
    from transformers import SegGptForImageSegmentation, SegGptImageProcessorPil

    pictures = np.random.default_rng(0).integers(256, size=(1 + count, SIDE, SIDE, 3), dtype="u1")
    masks = squares(count, side=SIDE)[1]
    processor = SegGptImageProcessorPil(size={"height": SIDE, "width": SIDE})
    inputs = processor(
        images=[pictures[0]] * count,
        prompt_images=list(pictures[1:]),
        prompt_masks=list(masks[:, 0].byte().numpy()),
        num_labels=1,
        return_tensors="pt",
    )
    model = SegGptForImageSegmentation.from_pretrained(seggpt_folder)
    outputs = model(**inputs, feature_ensemble=count > 1)
    expected = processor.post_process_semantic_segmentation(outputs, num_labels=1)[0].bool()

    ours = SegGPT(seggpt_folder)
    encoded = ours.encode(torch.from_numpy(pictures).movedim(-1, 1) / 255)
    torch.testing.assert_close(encoded[1:], inputs["prompt_pixel_values"])
    scores = ours.predict(encoded[:1], ours.condition(encoded[1:], masks))[0, 0]
    seam = int(count > 1)  # the top row touches the example, and we average over the examples
    assert 0.1 < expected.float().mean() < 0.9
    assert torch.equal(scores[seam:] > 0.5, expected[seam:])


def test_queries_and_classes_do_not_mix_even_in_training_mode(seggpt_folder):
    ours = SegGPT(seggpt_folder).train()
    encoded, masks = ours.encode(torch.rand(4, 3, SIDE, SIDE)), torch.rand(2, 2, SIDE, SIDE).round()
    together = ours.predict(encoded[:2], ours.condition(encoded[2:], masks))
    alone = ours.predict(encoded[1:2], ours.condition(encoded[2:], masks[:, 1:]))
    torch.testing.assert_close(together[1:, 1:], alone)
    assert not torch.allclose(together[:, 0], together[:, 1])


@pytest.mark.parametrize("gradient", ["first", "second"])
def test_the_gradient_reaches_the_prompt_through_each_pass(seggpt_folder, device, gradient):
    ours = SegGPT(seggpt_folder).to(device)
    pictures, masks = (x.to(device) for x in squares(2, noise=0.1, side=SIDE))
    settings = Settings(max_steps=1, gradient=gradient)
    outcome = optimise(ours, pictures[:1], ours.encode(pictures[1:]), masks[1:], settings=settings)
    assert (outcome.prompt != 0).float().mean() > 0.9


@pytest.mark.parametrize("fault", ["missing key", "no weights", "other model", "absent"])
def test_it_never_falls_back_to_random_weights(seggpt_folder, tmp_path, fault):
    folder = tmp_path / "model"
    if fault != "absent":
        shutil.copytree(seggpt_folder, folder)
    if fault == "missing key":
        state = safetensors.torch.load_file(seggpt_folder / "model.safetensors")
        del state["decoder.decoder_embed.bias"]
        safetensors.torch.save_file(state, folder / "model.safetensors")
    if fault == "no weights":
        (folder / "model.safetensors").unlink()
    if fault == "other model":
        (folder / "config.json").write_text('{"model_type": "dinov2"}')
    with pytest.raises(InputError, match="does not hold the weights of seggpt"):
        SegGPT(folder)

import pytest
import torch


@pytest.fixture
def device():
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(scope="session")
def seggpt_folder(tmp_path_factory):
    """A small SegGPT with random weights, large enough that its masks are not all one value."""
    from transformers import SegGptConfig, SegGptForImageSegmentation

    torch.manual_seed(0)
    config = SegGptConfig(
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        image_size=[64, 32],
        patch_size=8,
        pretrain_image_size=32,
        decoder_hidden_size=8,
        merge_index=1,
        intermediate_hidden_state_indices=[1, 2],
        initializer_range=0.3,
    )
    folder = tmp_path_factory.mktemp("seggpt")
    SegGptForImageSegmentation(config).save_pretrained(folder)
    return folder

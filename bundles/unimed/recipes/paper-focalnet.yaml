# The paper's own encoder. Its download is not pinned.
base: paper
encoder: microsoft/focalnet-tiny

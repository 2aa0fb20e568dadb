"""The networks, each a sequence of blocks. Layers carry the names of their tensors in timm."""

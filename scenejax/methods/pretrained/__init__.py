"""Pretrained backbones, frozen or fused and fine-tuned."""

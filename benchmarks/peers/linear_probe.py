"""From class folders to a test accuracy: a DataLoader, timm, and logistic regression with cross-validation.

python -m benchmarks.peers.linear_probe FOLDER MODEL [WEIGHTS]
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def main(root: str, name: str, weights: str | None = None) -> None:
    source = {"checkpoint_path": weights} if weights else {"pretrained": True}
    model = timm.create_model(name, img_size=224, num_classes=0, **source).eval().to(DEVICE)
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224), "crop_mode": "squash"}

    @torch.inference_mode()
    def features(split: str) -> tuple[np.ndarray, list[int]]:
        images = ImageFolder(Path(root, split), timm.data.create_transform(**config))
        batches = DataLoader(images, batch_size=32, num_workers=2)
        return torch.cat([model(batch.to(DEVICE)) for batch, _ in batches]).cpu().numpy(), images.targets

    probe = make_pipeline(StandardScaler(), LogisticRegressionCV(max_iter=1000)).fit(*features("train"))
    print(probe.score(*features("test")))


if __name__ == "__main__":
    main(*sys.argv[1:])

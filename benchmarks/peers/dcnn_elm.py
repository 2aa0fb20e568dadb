"""Our DCNN-ELM in PyTorch: the same network, optimiser, schedule, augmentation and kernel head."""

import torch
from torch import Tensor
from torch.nn import functional

import scenejax as sj
from benchmarks.peers.networks import DEVICE, dcnn
from scenejax.ops.augment import fixed_boxes

Labelled = tuple[Tensor, Tensor]

# As many as our head tries on average, around the middle of its range.
RIDGES = (0.01, 0.03, 0.1, 0.3)


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).uniform_(low, high)


def _crops(images: Tensor, sides: Tensor, centres: Tensor) -> Tensor:
    """Standardised crops. `sides` and `centres` are across and down, on a scale from −1 to 1."""
    grid = functional.affine_grid(torch.cat([sides.diag_embed(), centres[..., None]], 2), images.shape, False)
    crops = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return functional.layer_norm(crops, crops.shape[1:]).contiguous(memory_format=torch.channels_last)


class Training:
    """One network, which can be scored and then trained on."""

    def __init__(self, stage: sj.DCNN, train: Labelled, gamma: float) -> None:
        self.stage, self.train, self.gamma = stage, train, gamma
        self.classes, self.steps = int(train[1].max()) + 1, 0
        self.network = dcnn(stage, train[0].shape[1], self.classes)
        named = dict(self.network.named_parameters())
        hidden = [named.pop(name) for name in list(named) if name.endswith("matrix")]
        self.optimizers = [
            torch.optim.Muon(hidden, stage.learning_rate, stage.weight_decay, momentum=0.9),
            torch.optim.AdamW(named.values(), 0.15 * stage.learning_rate, fused=True),
        ]
        self.schedules = [torch.optim.lr_scheduler.LambdaLR(each, self._rate) for each in self.optimizers]

    def _rate(self, step: int) -> float:
        progress = (step + 0.5) / self.stage.steps
        return max(min(progress / 0.1, (1 - progress) / 0.9), 0)

    def _batch(self, rows: Tensor) -> Labelled:
        stage, count = self.stage, len(rows)
        images, targets = self.train[0][rows], functional.one_hot(self.train[1][rows], self.classes).float()
        images = images + _uniform(-stage.tone, stage.tone, count, 1, 1, 1) * images * (1 - images)
        sides = (_uniform(stage.zoom, 1, count, 1) * _uniform(-0.12, 0.12, count, 2).exp()).clamp(max=1)
        centres = _uniform(-1, 1, count, 2) * (1 - sides)
        sides[:, 0] *= _uniform(-1, 1, count).sign()
        images, shares = _crops(images, sides, centres), stage.mixup * _uniform(0, 1, count, 1) ** 2
        return images.lerp(images.roll(1, 0), shares[..., None, None]), targets.lerp(
            targets.roll(1, 0), shares
        )

    def advance_to(self, steps: int) -> "Training":
        self.network.train()
        count, size = len(self.train[1]), self.stage.batch_size
        needed = (steps - self.steps) * size
        order = torch.cat([torch.randperm(count, device=DEVICE) for _ in range(needed // count + 1)])
        for rows in order[:needed].view(-1, size):
            images, targets = self._batch(rows)
            functional.cross_entropy(self.network(images), targets, label_smoothing=0.1).backward()
            for optimizer, schedule in zip(self.optimizers, self.schedules, strict=True):
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
        self.steps = steps
        return self

    def _features(self, images: Tensor, views: int) -> Tensor:
        boxes = torch.tensor(fixed_boxes((1 + self.stage.zoom) / 2, True)[:views], device=DEVICE).flip(1)
        trunk = self.network.eval()[:-2]

        def of_batch(batch: Tensor) -> Tensor:
            crops = (
                _crops(batch, (end - begin).expand(len(batch), 2), (begin + end - 1).expand(len(batch), 2))
                for begin, end in boxes.mT
            )
            quarters = torch.stack([trunk(crop) for crop in crops]).mean(0).flatten(2)
            return torch.cat([quarters.mean(2, keepdim=True), quarters], 2).flatten(1)

        return torch.cat([of_batch(batch) for batch in images.split(128)])

    @torch.no_grad()
    def score(
        self, held: Labelled, ridges: tuple[float, ...] = RIDGES, views: int = 1
    ) -> tuple[float, float]:
        """A kernel ELM's accuracy at the ridge with the least squared error, and that ridge."""
        seen, unseen = (self._features(images, views) for images, _ in (self.train, held))
        mean, deviation = seen.mean(0), seen.std(0)
        scale = 1 / (deviation + 0.1 * deviation.mean() + 1e-12)
        seen, unseen = ((x - mean) * (scale / (deviation * scale).norm()) for x in (seen, unseen))
        kernel, cross = ((-self.gamma * torch.cdist(x, seen) ** 2).exp() for x in (seen, unseen))
        targets, truth = (
            functional.one_hot(labels, self.classes).float() for _, labels in (self.train, held)
        )
        results, identity = [], (1 - kernel.mean()) * torch.eye(len(kernel), device=DEVICE)
        for ridge in ridges:
            lower, failed = torch.linalg.cholesky_ex(kernel + ridge * identity)
            scores = cross @ torch.cholesky_solve(targets, lower)
            if not failed and scores.isfinite().all():
                accuracy = (scores.argmax(1) == held[1]).float().mean().item()
                results.append((functional.mse_loss(scores, truth).item(), accuracy, ridge))
        return min(results)[1:] if results else (0, ridges[-1])

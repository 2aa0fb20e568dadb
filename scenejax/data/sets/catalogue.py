"""Sets from TensorFlow Datasets and the Hugging Face hub, written out once as ordinary files."""

import csv
import os
from pathlib import Path
from typing import Any

from scenejax.data.labels.folders import image_files
from scenejax.data.labels.spelling import SPLIT_NAMES
from scenejax.errors import InputError
from scenejax.runtime.download import partial_download
from scenejax.runtime.progress import progress_bar

TABLE = "labels.csv"


def write_tfds(name: str, folder: Path, fetch: bool = True) -> None:
    """Writes each labelled image's stored bytes, and a label table with the set's splits, if it has any."""
    builder, skip_decoding = _prepared(name, fetch)
    features = builder.info.features
    image, label, *_ = builder.info.supervised_keys or ("image", "label")
    if not all(isinstance(key, str) and key in features for key in (image, label)) or not hasattr(
        features[label], "names"
    ):
        raise InputError(f"tfds:{name} has no image with a class label; it has {', '.join(features.keys())}")
    splits = [split for split in builder.info.splits if split in SPLIT_NAMES] or list(builder.info.splits)
    classes, rows = features[label].names, []
    for split in splits:
        source = builder.as_data_source(split, decoders={image: skip_decoding})
        (folder / split).mkdir()
        with progress_bar(f"Reading {split}", len(source)) as bar:
            for number, example in enumerate(source):
                if example[label] >= 0:
                    (folder / (path := f"{split}/{number:07}")).write_bytes(example[image])
                    rows.append((path, classes[example[label]], split))
                bar.update()
    labelled = {split for *_, split in rows}
    roles = {split: SPLIT_NAMES.get(split, "") if len(labelled) > 1 else "" for split in labelled}
    if "test" in splits and "test" not in labelled:
        # Where the test labels are secret, published scores are on the validation images.
        roles = {split: "test" if role == "val" else role for split, role in roles.items()}
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split"])
        table.writerows((path, text, roles[split]) for path, text, split in rows)


def _prepared(name: str, fetch: bool) -> tuple[Any, Any]:
    # Otherwise TFDS asks the network whether this machine is in Google's cloud.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core import visibility
    except ImportError as error:
        raise InputError("TensorFlow Datasets is missing: pip install 'scenejax[tfds]'") from error
    manual = None
    try:
        # A mistyped name would otherwise be looked up among community sets, on the network.
        with visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC]):
            builder = tfds.builder(name)
        if not builder.is_prepared():
            if not fetch:
                raise InputError("its archive is no longer at the address that TensorFlow Datasets has")
            manual = builder.MANUAL_DOWNLOAD_INSTRUCTIONS
            builder.download_and_prepare(file_format="array_record")
        if builder.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            raise InputError(
                f"its copy in {builder.data_dir} is not in the array_record format. Move that away"
            )
    except ImportError as error:
        raise InputError(f"preparing it needs {error.name}: pip install 'scenejax[tfds-prepare]'") from error
    except Exception as error:  # TFDS passes on the errors of many libraries.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(" ".join(f"{reason} {manual or ''}".split()).rstrip(".")) from error
    return builder, tfds.decode.SkipDecoding()


def write_hub_set(repository: str, revision: str, folder: Path) -> None:
    """Downloads one commit of a data set of class folders. Whatever lies above those is dropped."""
    from huggingface_hub import snapshot_download  # Slow to import.

    with partial_download(f"{repository}@{revision}") as download:
        try:
            snapshot_download(repository, repo_type="dataset", revision=revision, local_dir=download)
        except Exception as error:  # The hub client passes on the errors of several HTTP libraries.
            raise InputError(f"the download of {repository} failed ({type(error).__name__})") from error
        for file in image_files(download):
            if file.parent != download:
                (folder / file.parent.name).mkdir(exist_ok=True)
                file.rename(folder / file.parent.name / file.name)

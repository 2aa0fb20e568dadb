"""Sets from TensorFlow Datasets and the Hugging Face hub, written out once as ordinary files."""

import csv
import os
from pathlib import Path
from typing import Any

from scenejax.data.folders import SPLIT_NAMES, image_files
from scenejax.errors import InputError
from scenejax.runtime.progress import progress_bar

TABLE = "labels.csv"


def write_tfds(name: str, folder: Path) -> None:
    """Writes each labelled image's stored bytes, and a label table with the set's own splits."""
    builder, skip_decoding = _prepared(name)
    features = builder.info.features
    image, label = builder.info.supervised_keys or ("image", "label")
    if image not in features or label not in features or not hasattr(features[label], "names"):
        raise InputError(f"tfds:{name} has no image with a class label; it has {', '.join(features.keys())}")
    splits = [split for split in builder.info.splits if split in SPLIT_NAMES] or list(builder.info.splits)
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split"])
        for split in splits:
            source = builder.as_data_source(split, decoders={image: skip_decoding})
            (folder / split).mkdir()
            with progress_bar(f"Reading {split}", len(source)) as bar:
                for number, example in enumerate(source):
                    if example[label] >= 0:  # Some sets keep their test labels secret.
                        (folder / (path := f"{split}/{number:07}")).write_bytes(example[image])
                        given = SPLIT_NAMES.get(split, "") if len(splits) > 1 else ""
                        table.writerow([path, features[label].names[example[label]], given])
                    bar.update()


def _prepared(name: str) -> tuple[Any, Any]:
    # Otherwise TFDS asks the network whether this machine is in Google's cloud.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core import visibility
    except ImportError as error:
        raise InputError("TensorFlow Datasets is missing: pip install 'scenejax[tfds]'") from error
    try:
        # A mistyped name would otherwise be looked up among community sets, on the network.
        with visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC]):
            builder = tfds.builder(name)
        if not builder.is_prepared():
            builder.download_and_prepare(file_format="array_record")
        if builder.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            raise InputError(
                f"its copy in {builder.data_dir} is not in the array_record format. Move that away"
            )
    except ImportError as error:
        raise InputError(f"preparing it needs {error.name}: pip install 'scenejax[tfds-prepare]'") from error
    except Exception as error:  # TFDS passes on the errors of many libraries.
        raise InputError(str(error).strip().splitlines()[0].rstrip(".")) from error
    return builder, tfds.decode.SkipDecoding()


def write_hub_set(repository: str, folder: Path) -> None:
    """Downloads a data set of class folders. Whatever lies above those is dropped."""
    from huggingface_hub import snapshot_download  # Slow to import.

    try:
        snapshot_download(repository, repo_type="dataset", local_dir=folder / ".download")
    except Exception as error:  # The hub client passes on the errors of several HTTP libraries.
        raise InputError(f"the download of {repository} failed ({type(error).__name__})") from error
    for file in image_files(folder / ".download"):
        if file.parent.name != ".download":
            (folder / file.parent.name).mkdir(exist_ok=True)
            file.rename(folder / file.parent.name / file.name)

"""Finding files in the Hugging Face cache by its documented layout, without asking the hub."""

from collections.abc import Sequence
from pathlib import Path


def find_snapshot(repository: str, names: Sequence[str]) -> Path | None:
    """Find the newest snapshot's folder that has all these files.

    The client's own lookup sees only the commit that it last heard of, so it loses every older
    file as soon as one is downloaded from a newer commit. It is also slow to import.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").glob("snapshots/*")
    whole = [folder for folder in snapshots if all((folder / name).is_file() for name in names)]
    return max(whole, key=lambda folder: (folder / names[0]).lstat().st_mtime_ns, default=None)

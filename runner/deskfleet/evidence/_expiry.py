"""Removing a run's frames and remarks, against a signed receipt. The log is left as it is."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from deskfleet.evidence._folders import (
    FILES,
    FRAMES,
    RECEIPT,
    REMARKS,
    run_folder,
    write_whole,
    writing,
)
from deskfleet.evidence._frames import is_intact
from deskfleet.evidence._shred import shred
from deskfleet.evidence._signing import PublicKey, Signer


def expire_files(home: Path, batch: str, run: str) -> int:
    """Returns how many frames went. One already missing or swapped is not on the receipt."""
    folder = run_folder(home, batch, run)
    with writing(folder):
        shred(folder / REMARKS)
        if (folder / FILES).exists():
            shutil.rmtree(folder / FILES)
        frames = sorted((folder / FRAMES).glob("*"))
        if frames and not (folder / RECEIPT).exists():
            receipt = {
                "run": run,
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "expired": [path.stem for path in frames if is_intact(path)],
            }
            write_whole(folder / RECEIPT, Signer(home).sign(receipt) + b"\n", durably=True)
        for path in frames:
            path.unlink(missing_ok=True)
    return len(frames)


def drop_fetched(home: Path, batch: str, run: str) -> int:
    """Remove a copy of another host's folder. Returns how many frames went."""
    folder = run_folder(home, batch, run)
    with writing(folder):
        frames = len(list((folder / FRAMES).glob("*")))
        shred(folder / REMARKS)
        if folder.exists():
            shutil.rmtree(folder)
    return frames


def expired_frames(folder: Path, key: PublicKey, run: str) -> set[str] | None:
    """None if there is a receipt, and it is not this run's from this key."""
    if not (folder / RECEIPT).is_file():
        return set()
    try:
        line = (folder / RECEIPT).read_bytes().removesuffix(b"\n")
    except OSError:
        return None
    receipt = json.loads(line) if key.signed(line) else {}
    return set(receipt["expired"]) if receipt.get("run") == run and "expired" in receipt else None

"""A run's frames, each stored once under the hash by which the log names it."""

from pathlib import Path

from deskfleet.evidence._folders import owner_only, writing
from deskfleet.screen import Frame


class Frames:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with writing(folder):
            folder.mkdir(0o700)

    def keep(self, frame: Frame) -> str:
        """Blocks while it encodes."""
        path = self._folder / f"{frame.digest}.png"
        if not path.exists():
            draft = path.with_suffix(".part")
            with writing(path):
                try:
                    with open(draft, "wb", opener=owner_only) as file:
                        file.write(frame.png)
                    draft.rename(path)
                finally:
                    draft.unlink(missing_ok=True)
        return frame.digest

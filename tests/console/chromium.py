"""Debian's Chromium for Playwright. The guest image holds it, so nothing more is installed."""

import shlex
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright


@contextmanager
def launch_chromium(image, folder):
    """Playwright talks to it over inherited pipes, which bubblewrap passes on."""
    with TemporaryDirectory(dir="/tmp") as downloads, sync_playwright() as playwright:
        command = (
            *("bwrap", "--die-with-parent", "--unshare-pid", "--ro-bind", str(image.root), "/"),
            *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--setenv", "HOME", "/tmp"),
            *("--bind", downloads, downloads, "--setenv", "TMPDIR", "/tmp"),
            *("--tmpfs", "/etc/chromium", "/usr/lib/chromium/chromium"),
        )
        wrapper = folder / "chromium"
        line = f'exec {shlex.join(command)} "$@" --user-data-dir=/tmp/profile'
        wrapper.write_text(f"#!/bin/sh\n{line}\n")
        wrapper.chmod(0o755)
        browser = playwright.chromium.launch(
            executable_path=wrapper, args=["--disable-gpu"], downloads_path=downloads
        )
        yield browser
        browser.close()

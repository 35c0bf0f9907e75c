"""Opens a page in headless Chromium, which gets a network namespace with nothing in it."""

import html
import re
import subprocess

from benching import PATIENCE_S


class Page:
    """What the page shows once its scripts have run. They must have logged nothing."""

    def __init__(self, path):
        command = ["unshare", "--net", "--map-root-user", "chromium-headless-shell", "--no-sandbox"]
        command += ["--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
        command += [f"--user-data-dir={path.parent / 'browser'}", path.as_uri()]
        opened = subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE_S, check=False
        )
        assert opened.returncode == 0, opened.stderr
        complaints = [line for line in opened.stderr.splitlines() if ":CONSOLE" in line]
        if complaints:
            raise AssertionError(complaints)
        body = re.search(r"<main>(.*?)</main>", opened.stdout, re.DOTALL)[1]
        self.text = html.unescape(re.sub(r"<[^>]*>", " ", body))
        # Chart.js gives a canvas its size when it draws on it.
        self.charts = re.findall(r"<canvas[^>]* width=[^>]*>([^<]*)<", body)

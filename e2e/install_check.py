"""`make install-check`: the demo, on programs from `cargo install --git` and a chart from `helm package`.

It checks what is committed. The build is unoptimized, and cargo's work is kept for the next time.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.system import CHART, EXAMPLE_PLUGIN, PROGRAMS, ROOT, run

PACKAGES = ["querycluster", "querycluster-cli", "querycluster-operator"]


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        source = ["--locked", f"--git={ROOT.as_uri()}", "--debug", f"--target-dir={PROGRAMS.parent}"]
        subprocess.run(["cargo", "install", *source, f"--root={root}", *PACKAGES], cwd=root, check=True)
        run("helm", "package", CHART, f"--destination={root}")
        [chart] = root.glob("*.tgz")
        # The test node loads the plugin's image with the others, though the demo does not use it.
        (root / "bin" / EXAMPLE_PLUGIN.name).symlink_to(EXAMPLE_PLUGIN)
        installed = {"CARGO_TARGET_DIR": name, "QC_PROFILE": "bin", "QC_CHART": str(chart)}
        return subprocess.call([sys.executable, "-m", "demo"], env=os.environ | installed)


if __name__ == "__main__":
    sys.exit(main())

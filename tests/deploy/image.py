"""Builds and runs docker/Dockerfile without a container engine or a registry. Needs root."""

import json
import shlex
import shutil
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.deploy.tools import CACHE, ROOT, run

# Like the Dockerfile's own base: that release of Debian, and its Python 3.13.
SUITE = "trixie"
DOCKERFILE = ROOT / "docker" / "Dockerfile"


@dataclass
class Image:
    root: Path
    config: dict

    def command(self, *arguments: str, etc: Path | None = None, tmp: str = "rw") -> list[str]:
        """Runs the entry point as the image's user, with a read-only root and an empty /tmp."""
        root = self.root
        mounts = [
            ["--bind", "-o", "ro", root, root],
            ["-t", "tmpfs", "-o", f"{tmp},noexec", "tmpfs", root / "tmp"],
            ["-t", "proc", "proc", root / "proc"],
            ["--rbind", "/dev", root / "dev"],
            *([["--bind", "-o", "ro", etc, root / "etc/driftline"]] if etc else []),
        ]
        script = "".join(f"mount {shlex.join(map(str, each))} && " for each in mounts) + 'exec "$@"'
        enter = ["chroot", f"--userspec={self.config['User']}", str(root)]
        start = ["env", "--ignore-environment", f"--chdir={self.config['WorkingDir']}"]
        inside = [*start, *self.config["Env"], *self.config["Entrypoint"], *arguments]
        return ["unshare", "--mount", "sh", "-c", script, "sh", *enter, *inside]

    def with_variable(self, assignment: str) -> "Image":
        return Image(self.root, self.config | {"Env": [*self.config["Env"], assignment]})


def build(storage: Path) -> Image:
    def buildah(*arguments: object) -> str:
        places = [f"--root={storage}/images", f"--runroot={storage}/run"]
        return run("buildah", "--storage-driver=vfs", *places, *arguments).strip()

    base = buildah("from", "scratch")
    buildah("add", base, _debian(), "/")
    # pip then trusts what this machine does, which a mirror or a proxy may need.
    buildah("copy", base, ssl.get_default_verify_paths().cafile, "/etc/ssl/builder.crt")
    path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"
    buildah("config", f"--env={path}", "--env=PIP_CERT=/etc/ssl/builder.crt", base)
    buildah("commit", "--rm", base, "localhost/base")

    options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base"]
    buildah("build", *options, "--tag=localhost/driftline", f"--file={DOCKERFILE}", ROOT)
    described = json.loads(buildah("inspect", "--type=image", "localhost/driftline"))
    root = Path(buildah("mount", buildah("from", "--pull-never", "localhost/driftline")))
    (root / "etc/driftline").mkdir()
    return Image(root, described["OCIv1"]["config"])


def _debian() -> Path:
    base = CACHE / f"debian-{SUITE}"
    if not base.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            fetched = Path(folder, "root")
            run("debootstrap", "--variant=minbase", "--include=python3-venv", SUITE, fetched)
            shutil.rmtree(fetched / "var/cache/apt")
            fetched.rename(base)
    return base

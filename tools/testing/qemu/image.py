# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a guest boots from: a kernel, an initramfs, a root, and our own files to lay over that."""

import argparse
import lzma
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Where a guest has the selftests, and the rig's scripts.
KSELFTEST = "/opt/hawser/kselftest"
RIG = "/opt/hawser/rig"


class Image:
    """A directory with all that QEMU needs. Any root's QEMU can boot it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.kernel = directory / "vmlinuz"
        self.initramfs = directory / "initramfs"
        self.root = directory / "root.erofs"
        self.payload = directory / "payload.erofs"
        self.tree = directory / "payload"
        self.kselftest = self.tree / KSELFTEST.lstrip("/")

    def _has(self, option: str) -> bool:
        return f"CONFIG_{option}=y" in (self.directory / "config").read_text().split()

    @property
    def is_arm(self) -> bool:
        return self._has("ARM64")

    @property
    def is_debug(self) -> bool:
        return self._has("KASAN")

    @property
    def nic_has_page_pool(self) -> bool:
        return any(b"page_pool_create" in module.read_bytes()
                   for module in (self.tree / "usr/lib/modules").rglob("virtio_net.ko"))


class Maker:
    """Fills an Image from a kernel in the cache and our build for it."""

    def __init__(self, image: Image, kernel: Path, build: Path) -> None:
        self.image = image
        self.kernel = kernel
        self.build = build
        self.stock = next((kernel / "lib/modules").iterdir())
        self.modules = image.tree / "lib/modules" / self.stock.name

    def update(self, root: Path, cross_compile: str) -> None:
        """Take in the modules as last built, the way "make install" does."""
        image = self.image
        if not self._is_current(root):
            shutil.rmtree(image.directory, ignore_errors=True)
            self._make_base(root)
        shutil.rmtree(image.tree / "opt", ignore_errors=True)
        shutil.copytree(self.build / "kselftest", image.kselftest)
        shutil.copytree(HERE, image.tree / RIG.lstrip("/"))
        shutil.copytree(self.build / "installed", image.tree, dirs_exist_ok=True)

        updates = self.modules / "updates"
        updates.mkdir(exist_ok=True)
        for line in (self.build / "modules.order").read_text().splitlines():
            module = (self.build / line).with_suffix(".ko")
            subprocess.run([f"{cross_compile}strip", "--strip-debug", "-o", updates / module.name,
                            module], check=True)
        subprocess.run(["depmod", "-b", image.tree, self.stock.name], check=True)
        # Guests that run keep the file that they have open.
        image.payload.unlink(missing_ok=True)
        subprocess.run(["mkfs.erofs", "--quiet", "--all-root", image.payload, image.tree],
                       check=True)

    def _is_current(self, root: Path) -> bool:
        inputs = [HERE / "modules", HERE / "init", Path(__file__), self.kernel / "ready", root]
        return (self.image.initramfs.exists() and self.image.root.resolve() == root.resolve()
                and self.image.initramfs.stat().st_mtime > max(p.stat().st_mtime for p in inputs))

    def _closure(self, names: str) -> list[Path]:
        """The files behind the modules in `names`, in loading order."""
        wanted = [line for line in names.splitlines() if not line.startswith("#")]
        # A module that one kernel builds in or leaves out is no error here.
        listing = subprocess.run(
            ["modprobe", "--config", "/dev/null", "--dirname", str(self.kernel),
             "--set-version", self.stock.name, "--quiet", "--show-depends", "--all", *wanted],
            stdout=subprocess.PIPE, text=True, check=False).stdout
        return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip())
                                  for line in listing.splitlines() if line.startswith("insmod")))

    def _make_base(self, root: Path) -> None:
        image = self.image
        (image.tree / "usr/lib").mkdir(parents=True)
        (image.tree / "lib").symlink_to("usr/lib")
        image.root.symlink_to(root)
        image.kernel.symlink_to(self.kernel / "vmlinuz")
        shutil.copy(self.kernel / "build/.config", image.directory / "config")

        early, late = (HERE / "modules").read_text().split("\n\n")
        for module in self._closure(early + "\n" + late):
            _unpack(module, (self.modules / module.relative_to(self.stock)).parent)
        for index in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
            shutil.copy(self.stock / index, self.modules)

        stage = image.directory / "stage"
        for number, module in enumerate(self._closure(early)):
            _unpack(module, stage / "modules", prefix=f"{number:02}-")
        (stage / "bin").mkdir(parents=True)
        shutil.copy(root.with_name("busybox"), stage / "bin")
        shutil.copy(HERE / "init", stage)
        names = "\n".join(str(path.relative_to(stage)) for path in sorted(stage.rglob("*")))
        image.initramfs.write_bytes(subprocess.check_output(
            ["cpio", "--quiet", "--create", "--format=newc"], input=names.encode(), cwd=stage))
        shutil.rmtree(stage)


def _unpack(module: Path, directory: Path, prefix: str = "") -> None:
    """Decompress on the host: an emulated guest would take seconds over it."""
    data = module.read_bytes()
    directory.mkdir(parents=True, exist_ok=True)
    (directory / (prefix + module.name.removesuffix(".xz"))).write_bytes(
        lzma.decompress(data) if module.suffix == ".xz" else data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", type=Path, required=True, help="as kernel.sh prints it")
    parser.add_argument("--root", type=Path, required=True, help="as root.sh -i prints it")
    parser.add_argument("--build", type=Path, required=True, help="our build for that kernel")
    parser.add_argument("--cross-compile", default="")
    parser.add_argument("image", type=Path)
    args = parser.parse_args()
    Maker(Image(args.image), args.kernel, args.build).update(args.root, args.cross_compile)


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a guest boots from: a small tree of modules, and an initramfs."""

import lzma
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Image:
    """The files for one kernel from the cache, kept in its build directory."""

    def __init__(self, kernel: Path, build: Path) -> None:
        self.kernel = kernel
        self.build = build
        self.root = build / "guest"
        self.initramfs = self.root / "initramfs"
        self.stock = next((kernel / "lib/modules").iterdir())
        self.modules = self.root / "lib/modules" / self.stock.name

    def update(self) -> None:
        """Take in the modules as last built, the way "make install" does."""
        if not self._is_current():
            shutil.rmtree(self.root, ignore_errors=True)
            self._make_base()
        updates = self.modules / "updates"
        updates.mkdir(exist_ok=True)
        for line in (self.build / "modules.order").read_text().splitlines():
            module = Path(line).with_suffix(".ko")
            subprocess.run(["strip", "--strip-debug", "-o", updates / module.name, module],
                           check=True)
        subprocess.run(["/sbin/depmod", "-b", self.root, self.stock.name], check=True)

    def _is_current(self) -> bool:
        inputs = [HERE / "modules", HERE / "init", Path(__file__), self.kernel / "ready"]
        return (self.initramfs.exists()
                and self.initramfs.stat().st_mtime > max(p.stat().st_mtime for p in inputs))

    def _closure(self, names: str) -> list[Path]:
        """The files behind the modules in `names`, in loading order."""
        wanted = [line for line in names.splitlines() if not line.startswith("#")]
        # A module that one kernel builds in or leaves out is no error here.
        listing = subprocess.run(
            ["/sbin/modprobe", "--config", "/dev/null", "--dirname", str(self.kernel),
             "--set-version", self.stock.name, "--quiet", "--show-depends", "--all", *wanted],
            stdout=subprocess.PIPE, text=True, check=False).stdout
        return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip())
                                  for line in listing.splitlines() if line.startswith("insmod")))

    def _make_base(self) -> None:
        early, late = (HERE / "modules").read_text().split("\n\n")
        for module in self._closure(early + "\n" + late):
            _unpack(module, (self.modules / module.relative_to(self.stock)).parent)
        for index in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
            shutil.copy(self.stock / index, self.modules)

        stage = self.root / "stage"
        for number, module in enumerate(self._closure(early)):
            _unpack(module, stage / "modules", prefix=f"{number:02}-")
        busybox = subprocess.check_output([HERE / "setup.sh", "busybox"], text=True).strip()
        (stage / "bin").mkdir(parents=True)
        shutil.copy(Path(busybox, "bin/busybox"), stage / "bin")
        shutil.copy(HERE / "init", stage)
        names = "\n".join(str(path.relative_to(stage)) for path in sorted(stage.rglob("*")))
        self.initramfs.write_bytes(subprocess.check_output(
            ["cpio", "--quiet", "--create", "--format=newc"], input=names.encode(), cwd=stage))
        shutil.rmtree(stage)


def _unpack(module: Path, directory: Path, prefix: str = "") -> None:
    """Decompress on the host: an emulated guest would take seconds over it."""
    data = module.read_bytes()
    directory.mkdir(parents=True, exist_ok=True)
    (directory / (prefix + module.name.removesuffix(".xz"))).write_bytes(
        lzma.decompress(data) if module.suffix == ".xz" else data)

"""Programs that conda-forge lacks, taken from the system's apt sources."""

import subprocess


def unpack(folder, *packages):
    """Unpack the packages, without their dependencies, into `folder`. Nothing is installed."""
    # With lists of its own, apt needs no root and leaves the system's alone.
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *packages], cwd=folder, check=True)
    for archive in folder.glob("*.deb"):
        subprocess.run(["dpkg", "-x", archive, folder], check=True)

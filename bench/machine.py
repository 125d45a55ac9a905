"""What Linux says about a process and about the machine."""

import os
import platform
import re
from pathlib import Path


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    return int(_field(f"/proc/{pid}/status", "VmHWM").split()[0]) / 1024


def hardware():
    return {
        "cpu": _field("/proc/cpuinfo", "model name"),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(int(_field("/proc/meminfo", "MemTotal").split()[0]) / 2**20),
        "python": platform.python_version(),
    }


def _field(path, name):
    return re.search(rf"^{name}\s*:\s*(.+)$", Path(path).read_text(), re.MULTILINE)[1]

"""A text file to send to whoever supports the box. It holds no patient data, and no password."""

import platform
import re
from collections.abc import Callable, Iterable
from importlib.metadata import version

from smearbox.appliance.checks import Check
from smearbox.appliance.layout import DAEMON_UNIT

# These never handle a record.
_QUIET_UNITS = ("smearbox-setup.service", "smearbox-wifi.service", "smearbox-helper@*", "init.scope")
# The daemon's messages may quote what a reader typed. Of those, keep only where in the code a fault was, and its type.
_CODE_ONLY = re.compile(r'  File "/[\w./-]+\.py", line \d+,? in [\w<>]+$|[a-zA-Z_.0-9]*(?:Error|Exception)(?=:|$)')


def support_text(checks: Iterable[Check], journal: Callable[..., list[str]]) -> str:
    daemon_log = journal(f"--unit={DAEMON_UNIT}", "--output=cat")
    sections = {
        "Versions": [f"smearbox {version('smearbox')}", f"Python {platform.python_version()}", platform.platform()],
        "Checks": [str(check) for check in checks],
        "Faults in the daemon": [match[0] for line in daemon_log if (match := _CODE_ONLY.match(line))],
        "Services": journal(*(f"--unit={unit}" for unit in _QUIET_UNITS)),
        "Kernel": journal("--dmesg"),
    }
    return "\n".join(f"== {title}\n" + "".join(f"{line}\n" for line in lines) for title, lines in sections.items())

"""Starting MONAI Label's own server with the app."""

import logging
import socket
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from monailabel.config import settings as host_settings
from monailabel.interfaces.utils.app import app_instance
from monailabel.main import Main

from ...errors import InputError
from . import write_app
from .guard import is_loopback
from .settings import Settings
from .store import home_of, is_url


def run(
    studies: str, settings: Settings, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted."""
    if not (is_url(studies) or Path(studies).is_dir()):
        raise InputError(f"{studies} is not a folder; give a folder of scans or a DICOMweb URL.")
    _check_free(host, port)
    settings = replace(settings, network=not is_loopback(host))
    launcher = Main(loglevel=logging.WARNING)
    arguments = launcher.args_parser().parse_args(["start_server"])
    vars(arguments).update(
        app=str(write_app(home_of(studies) / "app")),
        studies=studies,
        conf=list(settings.as_conf().items()),
        host=host,
        port=port,
        verbose="WARNING",
    )
    # The app is built here, where a fault ends in one sentence rather than a traceback.
    launcher.start_server_validate_args(arguments)
    launcher.start_server_init_settings(arguments)
    status = app_instance().datastore().status()

    announce(f"{status['total']} scans, {status['completed']} with a label.")
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    announce(f"In 3D Slicer, connect to http://{f'[{name}]' if ':' in name else name}:{port}")
    if settings.network and not host_settings.MONAI_LABEL_AUTH_ENABLE:
        announce("There is no login: whoever reaches this port can read and change every scan.")
    launcher.action_start_server(arguments)


def _check_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError:
        raise InputError(
            f"Port {port} of {host} is in use or cannot be opened; choose another --port or --host."
        ) from None

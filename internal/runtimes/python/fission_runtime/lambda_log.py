"""Sets up logging as Lambda does, on which handlers rely when they only set the root logger's level."""

from __future__ import annotations

import logging
import os
from typing import Any

from . import calls

LEVELS = ((logging.ERROR, "error"), (logging.WARNING, "warn"), (logging.INFO, "info"), (logging.NOTSET, "debug"))


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        call = calls.current.get()
        record.aws_request_id = call[1] if call else ""  # Formats that were written for Lambda name it.
        try:
            line = self.format(record).removesuffix("\n") + "\n"
        except Exception:
            self.handleError(record)
            return
        level = next((name for least, name in LEVELS if record.levelno >= least), "")
        calls.write(1, line.encode(errors="backslashreplace"), level)


def install() -> None:
    """Leave alone the logging that a handler's module has set up for itself."""
    if logging.root.handlers:
        return
    handler = Handler()
    handler.setFormatter(logging.Formatter("[%(levelname)s] %(message)s"))
    logging.root.addHandler(handler)
    level = logging.getLevelName(os.environ.get("AWS_LAMBDA_LOG_LEVEL", "").upper())
    if isinstance(level, int):
        logging.root.setLevel(level)
    configure = logging.basicConfig

    def configure_in_its_place(**settings: Any) -> None:
        """Beside any handler, basicConfig would do nothing."""
        logging.root.removeHandler(handler)
        configure(**settings)

    logging.basicConfig = configure_in_its_place

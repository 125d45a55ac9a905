"""The operator's log, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure_logging(log_format: str, level: str) -> None:
    """Log as JSON or text, at `level` for the operator. Audit lines are always logged."""
    handler = logging.StreamHandler()
    if log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")
        )
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    # Libraries stay at warning whatever the level: botocore's debug lines include credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("sg_operator").setLevel(level.upper())
    logging.getLogger("sg_operator.audit").setLevel(logging.INFO)
    # kopf runs on a thread, and says so at every start. The operator handles the signals.
    logging.getLogger("kopf._core.reactor.running").addFilter(
        lambda record: not record.getMessage().startswith("OS signals are ignored")
    )
    logging.captureWarnings(True)

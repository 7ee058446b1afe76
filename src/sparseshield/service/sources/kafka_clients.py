"""Making Kafka clients from the policy, for the source and for publishing."""

import logging
import os
from collections.abc import Iterator
from typing import Any

from sparseshield.errors import InputError, missing_extra
from sparseshield.service.sources.settings import Kafka, Publish

try:
    import confluent_kafka as library
except ModuleNotFoundError as error:
    raise missing_extra("Kafka needs confluent-kafka", "kafka") from error

__all__ = ["client_options", "library"]

_SERVERS = "bootstrap.servers"
_ERRORS_ONLY = 3


def client_options(
    section: Kafka | Publish, client_class: Any, defaults: dict[str, Any], fixed: dict[str, Any]
) -> dict[str, Any]:
    """Return a client's options, after checking them on a client that has no server to call.

    The policy may override `defaults`, but not `fixed`, on which the service's guarantees rest.
    """
    given = dict(_flattened(section.options))
    for name, variable in _flattened(section.options_env):
        if str(variable) not in os.environ:
            raise InputError(f"options_env: the environment variable for {name} is not set")
        given[name] = os.environ[str(variable)]
    if reserved := given.keys() & {*fixed, _SERVERS, "metadata.broker.list"}:
        raise InputError(f"the Kafka option {min(reserved)} is set by the service, and cannot be given")
    options = {"client.id": "sparseshield", "log_level": _ERRORS_ONLY} | defaults | given | fixed
    try:
        client_class(options | {"log_level": 0}).close()
    except (library.KafkaException, TypeError, ValueError) as error:
        cause = error.args[0].str() if isinstance(error, library.KafkaException) else error
        raise InputError(f"Kafka options: {cause}") from None
    servers = section.servers if isinstance(section.servers, str) else ",".join(section.servers)
    return options | {_SERVERS: servers, "logger": logging.getLogger(__name__)}


def _flattened(options: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Join the names of nested tables with dots, since TOML splits a name at its dots unless it is quoted.

    >>> dict(_flattened({"sasl": {"username": "ann"}, "client.id": "x"}))
    {'sasl.username': 'ann', 'client.id': 'x'}
    """
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value

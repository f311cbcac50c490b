"""Calls any method of a server over gRPC or REST, knowing only what its reflection says."""

import base64
import http.client
import json
import queue
import re
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory
from grpc import Channel, RpcError
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from harness import PATIENCE, Server

CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    # Otherwise a new channel would reuse an old connection.
    ("grpc.use_local_subchannel_pool", 1),
]


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@lru_cache(maxsize=256)
def classes_within(descriptor: Any) -> dict[Any, Any]:
    """Protobuf holds classes weakly, and crashes if one is collected as another thread takes it."""
    classes, unseen = {}, [descriptor]
    while unseen:
        if (each := unseen.pop()) not in classes:
            classes[each] = message_factory.GetMessageClass(each)
            unseen += [field.message_type for field in each.fields if field.message_type]
    return classes


def new_message(descriptor: Any, fields: Mapping[str, Any] = {}) -> Any:
    return json_format.ParseDict(fields, classes_within(descriptor)[descriptor]())


def option(descriptor: Any, name: str) -> Any:
    """One of the options of berth/v1/options.proto, or None."""
    file = getattr(descriptor, "file", None) or descriptor.containing_service.file
    extension = file.pool.FindExtensionByName(f"berth.v1.{name}")
    options = new_message(extension.containing_type)
    options.ParseFromString(descriptor.GetOptions().SerializeToString())
    return options.Extensions[extension] if options.HasExtension(extension) else None


class Contract:
    """The methods and messages that a server says it has."""

    def __init__(self, channel: Channel) -> None:
        database = ProtoReflectionDescriptorDatabase(channel)
        self.pool = descriptor_pool.DescriptorPool(database)
        self.methods = {
            method.full_name: method
            for service in database.get_services()
            if not service.startswith("grpc.")
            for method in self.pool.FindServiceByName(service).methods
        }
        self.routes = {
            name: route for name, m in self.methods.items() if (route := option(m, "route"))
        }


@dataclass
class Answer:
    code: str
    error: str
    # As JSON values.
    replies: list[Any]

    @property
    def reply(self) -> Any:
        assert self.code == "OK", self.error
        return self.replies[0]


@dataclass
class HttpAnswer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Api:
    def __init__(
        self, server: Server, authority: Path | None = None, patience: float = PATIENCE
    ) -> None:
        """`patience` is the seconds that a gRPC call may last."""
        self.server, self.authority, self.patience = server, authority, patience
        self.channel = self.new_channel()
        self.contract = Contract(self.channel)

    def new_channel(self, address: str = "") -> Channel:
        address = address or self.server.address
        if self.authority is None:
            return grpc.insecure_channel(address, CHANNEL_OPTIONS)
        trust = grpc.ssl_channel_credentials(self.authority.read_bytes())
        return grpc.secure_channel(address, trust, CHANNEL_OPTIONS)

    def open(self, name: str, requests: Iterator[Any], auth: str = "", **options: Any) -> Any:
        """Any method, as a stream both ways. `requests` gives the fields of each message."""
        method = self.contract.methods[name]
        call = self.channel.stream_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            lambda fields: new_message(method.input_type, fields).SerializeToString(),
            lambda data: json_format.MessageToDict(
                new_message(method.output_type).FromString(data)
            ),
        )
        metadata = [("authorization", auth)] if auth else []
        return call(requests, timeout=self.patience, metadata=metadata, **options)

    def grpc(
        self,
        name: str,
        request: Mapping[str, Any] = {},
        auth: str = "",
        most: int | None = None,
        **options: Any,
    ) -> Answer:
        """Hangs up after `most` replies."""
        replies: list[Any] = []
        call = self.open(name, iter([request]), auth, **options)
        try:
            replies.extend(islice(call, most))
        except RpcError as error:
            return Answer(error.code().name, error.details(), replies)
        call.cancel()
        return Answer("OK", "", replies)

    def converse(self, name: str, auth: str = "") -> tuple["queue.Queue[Any]", Any]:
        """A queue for the requests, which None ends, and the replies."""
        requests: queue.Queue[Any] = queue.Queue()
        return requests, self.open(name, iter(requests.get, None), auth)

    def connection(self) -> http.client.HTTPConnection:
        place = ("127.0.0.1", self.server.http_port)
        if self.authority is None:
            return http.client.HTTPConnection(*place, timeout=PATIENCE)
        return http.client.HTTPSConnection(
            *place, timeout=PATIENCE, context=trusting(self.authority.read_text())
        )

    def http(
        self, verb: str, path: str, body: Any = None, headers: Mapping[str, str] = {}
    ) -> HttpAnswer:
        """A dictionary is sent as JSON, and any other body as it is."""
        connection = self.connection()
        try:
            connection.request(
                verb, path, json.dumps(body) if isinstance(body, dict) else body, dict(headers)
            )
            reply = connection.getresponse()
            return HttpAnswer(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def rest(self, name: str, request: Mapping[str, Any] = {}, auth: str = "") -> Answer:
        method, route, rest = self.contract.methods[name], self.contract.routes[name], dict(request)

        def fill(field: re.Match[str]) -> str:
            return quote(rest.pop(method.input_type.fields_by_name[field[1]].json_name), safe="")

        path = re.sub(r"{(\w+)}", fill, route.path)
        query = "" if route.body or not rest else "?" + urlencode(rest, doseq=True)
        headers = {"Authorization": auth} if auth else {}
        answer = self.http(route.verb, path + query, rest if route.body else None, headers)
        if answer.status != 200:
            return Answer(CODE_NAMES[answer.json()["code"]], answer.json()["message"], [])
        if not method.server_streaming:
            return Answer("OK", "", [answer.json()])
        lines = [json.loads(line) for line in answer.text.splitlines()]
        error = lines[-1].get("error", {}) if lines else {}
        results = [line["result"] for line in lines if "result" in line]
        return Answer(CODE_NAMES[error.get("code", 0)], error.get("message", ""), results)


@cache
def trusting(authority_pem: str) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authority_pem)

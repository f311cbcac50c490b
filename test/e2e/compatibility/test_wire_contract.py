"""The server's own description of itself, against the tables of Armada's API."""

import csv
from typing import Any

import pytest
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

from harness import Postgres, Sandbox, public_data
from wire import Api, option


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres) -> Api:
    return Api(module_sandbox.server(postgres.new_database()))


def table(name: str) -> list[dict[str, str]]:
    with public_data(f"wire/{name}.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def served(rows: list[dict[str, str]], column: str) -> list[dict[str, str]]:
    """The rows of the types that some method uses. The others never cross the wire."""
    fields = table("fields") + table("k8s-fields")
    used = {row[end] for row in table("rpcs") for end in ("request", "response")}
    while more := {row["type"] for row in fields if row["message"] in used} - used:
        used |= more
    return [row for row in rows if row[column] in used]


def yes_or_no(value: object) -> str:
    return "yes" if value else "no"


def type_name(field: Any) -> str:
    if named := field.message_type or field.enum_type:
        return str(named.full_name)
    return FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def json_key(field: Any) -> str:
    wrapper = option(field, "json_wrapper")
    key = f"{wrapper}.{field.json_name}" if wrapper else field.json_name
    return "(inline)" if option(field, "json_inline") else str(key)


def as_row(field: Any, singular: str) -> dict[str, str]:
    is_map = field.message_type and field.message_type.GetOptions().map_entry
    entry = field.message_type.fields_by_name if is_map else {}
    plain = "repeated" if field.is_repeated else "oneof" if field.containing_oneof else singular
    return {
        "number": str(field.number),
        "label": "map" if is_map else plain,
        "oneof": field.containing_oneof.name if field.containing_oneof else "-",
        "map_key": type_name(entry["key"]) if is_map else "-",
        "type": type_name(entry["value"] if is_map else field),
        "json": json_key(field),
        "nullable": yes_or_no(option(field, "nullable")),
    }


def test_all_of_armadas_methods_have_their_types_and_routes(api: Api) -> None:
    rows = table("rpcs")
    assert len(rows) == 52
    names = [f"{row['service']}.{row['method']}" for row in rows]
    assert set(names) == {name for name in api.contract.methods if not name.startswith("berth.")}
    for name, row in zip(names, rows, strict=True):
        method, route = api.contract.methods[name], api.contract.routes.get(name)
        ours = {
            "request": method.input_type.full_name,
            "response": method.output_type.full_name,
            "client_streaming": yes_or_no(method.client_streaming),
            "server_streaming": yes_or_no(method.server_streaming),
            "http_verb": route.verb if route else "-",
            "http_path": route.path if route else "-",
            "http_body": "*" if route and route.body else "-",
        }
        assert row | ours == row


@pytest.mark.parametrize(("name", "singular"), [("fields", "single"), ("k8s-fields", "optional")])
def test_fields_have_their_numbers_types_and_keys(api: Api, name: str, singular: str) -> None:
    for row in served(table(name), "message"):
        if row.get("nullable") == "-":
            row["nullable"] = "no"
        message = api.contract.pool.FindMessageTypeByName(row["message"])
        ours = as_row(message.fields_by_name[row["field"]], singular)
        # Diagnostic text is read as bytes, which is the same on the wire.
        if row["message"].startswith("armadaevents.") and ours["type"] == "bytes":
            ours["type"] = "string"
        if row["json"] == "(scalar)":
            del ours["json"]
        assert {key: ours.get(key, value) for key, value in row.items()} == row


def test_messages_have_no_other_fields(api: Api) -> None:
    for row in served(table("messages"), "message"):
        message = DescriptorProto()
        api.contract.pool.FindMessageTypeByName(row["message"]).CopyToProto(message)
        assert len(message.field) == int(row["field_count"]), row
        reserved = {str(n) for r in message.reserved_range for n in range(r.start, r.end)}
        spans = [span.split("-") for span in row["reserved_numbers"].split(",") if span != "-"]
        assert reserved == {str(n) for s in spans for n in range(int(s[0]), int(s[-1]) + 1)}, row


def test_enums_have_their_values(api: Api) -> None:
    theirs = {
        (row["enum"], row["name"], int(row["number"])) for row in served(table("enums"), "enum")
    }
    enums = {api.contract.pool.FindEnumTypeByName(name) for name, _, _ in theirs}
    assert {(e.full_name, v.name, v.number) for e in enums for v in e.values} == theirs

"""Makes the OpenAPI document from the table of operations. Its descriptions come from the docstrings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_origin

import msgspec
from msgspec import inspect

import memvouch
from memvouch.api.descriptions import describe
from memvouch.api.operations.administration import PrometheusText
from memvouch.api.operations.bearer import USER_HEADER
from memvouch.api.operations.events import RESUME_HEADER, EventStream
from memvouch.api.operations.json_types import duration_schema
from memvouch.api.operations.operation import IDEMPOTENCY_HEADER, Operation
from memvouch.api.operations.pack import PACK_PREFIX
from memvouch.api.operations.problems import PROBLEM_JSON, ProblemDetails
from memvouch.server.arguments import is_object
from memvouch.server.problems import PackError

Json = dict[str, Any]

_JSON = "application/json"
_TEXT_ANSWERS = {EventStream: "text/event-stream", PrometheusText: "text/plain"}
_ERRORS = {
    "400": "The request cannot be used. Nothing was changed.",
    "401": "The token is missing, unknown, revoked or expired.",
    "403": "The token lacks the right, or its actor lacks the role.",
    "404": "There is no such thing, or none that this actor may read.",
    "409": "The request contradicts what the store holds.",
    "413": "The body is too large.",
    "429": "The token has made too many requests. See Retry-After.",
    "500": "The store is damaged, or memvouch has a bug.",
    "503": "Something that the call needs cannot be reached now. See Retry-After.",
}
_TEXT = {"type": "string", "minLength": 1}
_HEADERS = {
    USER_HEADER: (
        "Act as this person, percent-encoded. Needs the right `act_for_users`. An agent with that right gives its "
        "own id here to write for all of its users. With `admin` too, it may name another agent."
    ),
    IDEMPOTENCY_HEADER: "Repeating a request with its key returns the first result.",
    RESUME_HEADER: "The id of the last event that the client has had.",
}
_HEALTH = {
    "operationId": "service_health",
    "tags": ["service"],
    "summary": "Health",
    "security": [],
    "responses": {
        status: {"description": text, "content": {_JSON: {"schema": {"type": "object"}}}}
        for status, text in {
            "200": "The database answers, no tenant has gone back, and the server has every tenant's master key.",
            "503": "One is not so.",
        }.items()
    },
}


def openapi_document(operations: Sequence[Operation], for_the_operator: Sequence[Operation] = ()) -> Json:
    """Returns the OpenAPI document for the operations of a tenant's token, and those of the operator's."""
    operations = [*operations, *for_the_operator]
    schemas = _Schemas([ProblemDetails, PackError, *(kind for each in operations for kind in _json_types(each))])
    paths: dict[str, Json] = {"/healthz": {"get": _HEALTH}}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation, schemas)
    for operation in for_the_operator:
        described = paths[operation.path][operation.method.lower()]
        described["security"] = [{"operator": []}]
        described["parameters"] = [each for each in described["parameters"] if "$ref" not in each]
    headers = {
        name: {"name": name, "in": "header", "description": text, "schema": _TEXT} for name, text in _HEADERS.items()
    }
    problems = {status: _answer(text, PROBLEM_JSON, schemas.of(ProblemDetails)) for status, text in _ERRORS.items()}
    document = {
        "openapi": "3.1.0",
        "info": {
            "title": "memvouch",
            "version": memvouch.__version__,
            "description": (memvouch.__doc__ or "").partition("\n")[0],
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.components,
            "parameters": headers,
            "responses": problems,
            "securitySchemes": {name: {"type": "http", "scheme": "bearer"} for name in ("token", "operator")},
        },
    }
    return _with_public_names(document)


class _Schemas:
    """The JSON Schemas of some types and of every class within them, each described by its docstring."""

    def __init__(self, kinds: list[Any]) -> None:
        classes = list(_classes_within(inspect.multi_type_info(kinds)))
        schemas, components = msgspec.json.schema_components(
            [*kinds, *classes], schema_hook=duration_schema, ref_template="#/components/schemas/{name}"
        )
        self.components: dict[str, Json] = components
        self._by_type: dict[Any, Json] = dict(zip([*kinds, *classes], schemas, strict=True))
        for kind in classes:
            description, definition = describe(get_origin(kind) or kind), self.definition(kind)
            if "description" in definition:  # msgspec gives the whole docstring, with its sections.
                definition["description"] = description.summary
            _describe_properties(definition, description.parameters)

    def of(self, kind: Any) -> Json:
        return self._by_type[kind]

    def definition(self, kind: Any) -> Json:
        return self.components[self._name(kind)]

    def take_out(self, kind: Any) -> Json:
        """Removes and returns the definition of a struct that is shown in another way, and so needs no name."""
        return self.components.pop(self._name(kind))

    def _name(self, kind: Any) -> str:
        return str(self.of(kind)["$ref"]).rpartition("/")[2]


def _operation(operation: Operation, schemas: _Schemas) -> Json:
    texts = operation.description.parameters
    parameters = [
        {"name": name, "in": "path", "description": texts.get(name, ""), "required": True, "schema": _TEXT}
        for name in operation.path_names
    ]
    parameters += [{"$ref": f"#/components/parameters/{name}"} for name in _headers(operation)]
    described: Json = {
        "operationId": operation.id,
        "tags": [operation.subject],
        "summary": operation.title.replace("_", " ").capitalize(),
        "description": _prose(operation),
        "parameters": parameters,
        "responses": _responses(operation, schemas),
    }
    described["x-may-resend"] = operation.may_resend({})  # With the argument below, if there is one.
    if "dry_run" in operation.request_type.__struct_fields__:
        described["x-may-resend-dry-run"] = operation.may_resend({"dry_run": True})
    if operation.idempotency_argument:
        described["x-idempotency-argument"] = operation.idempotency_argument
    request, fields = operation.request_type, msgspec.structs.fields(operation.request_type)
    if operation.has_body and fields:
        _describe_properties(schemas.definition(request), texts)
        content = {_JSON: {"schema": schemas.of(request)}}
        described["requestBody"] = {"required": any(field.required for field in fields), "content": content}
    else:
        properties = schemas.take_out(request)["properties"]
        parameters += [_query_parameter(field, properties[field.name], texts.get(field.name, "")) for field in fields]
    return described


def _prose(operation: Operation) -> str:
    paragraphs = [operation.description.summary]
    if operation.right:
        paragraphs.append(f"Needs the right `{operation.right}`.")
    if not operation.is_safe_to_repeat:
        paragraphs.append(f"A retry acts again, so `{IDEMPOTENCY_HEADER}` is refused.")
    return "\n\n".join(paragraphs)


def _headers(operation: Operation) -> Iterator[str]:
    yield USER_HEADER
    if operation.idempotency_argument:
        yield IDEMPOTENCY_HEADER
    if operation.answer_type is EventStream:
        yield RESUME_HEADER


def _query_parameter(field: msgspec.structs.FieldInfo, schema: Json, description: str) -> Json:
    if "anyOf" in schema:  # A query has no null: the parameter is left out.
        [schema] = [variant for variant in schema["anyOf"] if variant.get("type") != "null"]
    spelling = {"content": {_JSON: {"schema": schema}}} if is_object(field) else {"schema": schema}
    return {"name": field.name, "in": "query", "description": description, "required": field.required, **spelling}


def _responses(operation: Operation, schemas: _Schemas) -> Json:
    if operation.answer_type is None:
        success: Json = {"204": {"description": "Done."}}
    elif operation.answer_type in _TEXT_ANSWERS:
        success = {"200": _answer("Done.", _TEXT_ANSWERS[operation.answer_type], {"type": "string"})}
    else:
        success = {"200": _answer("Done.", _JSON, schemas.of(operation.answer_type))}
    if operation.result_field:
        texts = {operation.result_field: operation.description.returns or operation.description.summary}
        _describe_properties(schemas.definition(operation.answer_type), texts)
    if operation.path.startswith(PACK_PREFIX):
        return success | {"default": _answer("An error.", _JSON, schemas.of(PackError))}
    return success | {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}


def _answer(description: str, media_type: str, schema: Json) -> Json:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _describe_properties(definition: Json, texts: Mapping[str, str]) -> None:
    for name, schema in definition["properties"].items():
        if text := texts.get(name):
            schema["description"] = text


def _json_types(operation: Operation) -> Iterator[Any]:
    yield operation.request_type
    if operation.answer_type is not None and operation.answer_type not in _TEXT_ANSWERS:
        yield operation.answer_type


def _classes_within(kinds: Iterable[inspect.Type]) -> Iterator[Any]:
    """Yields each struct, dataclass and typed dict that occurs in these types, once."""
    waiting, seen = list(kinds), set()
    while waiting:
        match waiting.pop():
            case (
                inspect.StructType(cls=kind, fields=fields)
                | inspect.DataclassType(cls=kind, fields=fields)
                | inspect.TypedDictType(cls=kind, fields=fields)
            ) if kind not in seen:
                seen.add(kind)
                waiting += [field.type for field in fields]
                yield kind
            case inspect.UnionType(types=parts) | inspect.TupleType(item_types=parts):
                waiting += parts
            case inspect.CollectionType(item_type=inner) | inspect.DictType(value_type=inner) | inspect.Metadata(inner):
                waiting.append(inner)


def _with_public_names(document: Json) -> Json:
    """Renames schemas, after which generated clients name their classes.

    `Page_Memory_` becomes `MemoryPage`, and an envelope's `_Intent` becomes `EnvelopeIntent`.
    """
    text = msgspec.json.encode(document).decode()
    text = re.sub(r'(?<=["/])Page[_\[](\w+?)[_\]]"', lambda page: f'{page[1].replace("str", "Id")}Page"', text)
    return msgspec.json.decode(re.sub(r'(?<=["/])_(?=[A-Z])', "Envelope", text), type=Json)

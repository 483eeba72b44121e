"""Writes Python for an OpenAPI document: its schemas as TypedDicts, and a method for each operation.

It knows only the parts of OpenAPI that Stemma uses, and stops at any other.
"""

import keyword
import re
import textwrap
from dataclasses import dataclass
from typing import Any

Node = dict[str, Any]

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_JSON = "application/json"
_EVENTS = "text/event-stream"
_LINES = "application/x-ndjson"


def python_name(name: str) -> str:
    """Return the identifier that stands for an operation, a parameter or a field."""
    name = name.lower().replace("-", "_")
    return name + "_" if keyword.iskeyword(name) else name


def annotation(schema: Node, prefix: str = "", *, argument: bool = False) -> str:
    """Return the type of a schema. As an argument, an array is any sequence."""
    kind = schema.get("type")
    if "$ref" in schema:
        return prefix + str(schema["$ref"]).rpartition("/")[2]
    if "oneOf" in schema:
        return " | ".join(annotation(choice, prefix) for choice in schema["oneOf"])
    if "enum" in schema:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    if isinstance(kind, list):
        return " | ".join(annotation({**schema, "type": one}, prefix, argument=argument) for one in kind)
    if kind == "array":
        item = annotation(schema.get("items", {}), prefix)
        # A str is a sequence of str, so that would let a single string through.
        return f"Sequence[{item}]" if argument and item != "str" else f"list[{item}]"
    if kind == "object" and "properties" not in schema:
        values = schema.get("additionalProperties")
        return f"dict[str, {annotation(values, prefix) if isinstance(values, dict) else 'Any'}]"
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind is None and schema.keys().isdisjoint({"allOf", "anyOf"}):
        return "Any"
    raise ValueError(f"no Python type is known for the schema {schema}")


def docstring(*paragraphs: str, indent: int) -> str:
    margin = " " * indent
    escaped = [text.replace("\\", "\\\\").replace('"', "'") for text in paragraphs if text]
    text = "\n\n".join(textwrap.fill(text, 113, initial_indent=margin, subsequent_indent=margin) for text in escaped)
    if not text:
        return ""
    closing = f"\n{margin}" if "\n" in text else ""
    return f'{margin}"""{text.lstrip()}{closing}"""\n'


@dataclass(frozen=True)
class Field:
    name: str
    schema: Node
    required: bool
    about: str


def fields_of(schema: Node) -> list[Field]:
    required = schema.get("required", [])
    properties = schema.get("properties", {})
    return [Field(name, field, name in required, field.get("description", "")) for name, field in properties.items()]


class Route:
    """One method of the generated API."""

    def __init__(self, document: Node, path: str, method: str, operation: Node) -> None:
        self._schemas = document["components"]["schemas"]
        self._path, self._method, self._operation = path, method.upper(), operation
        self.name = python_name(operation["operationId"])
        self._constant = self.name.removesuffix("_").upper()
        self._options = "".join(word.title() for word in self.name.split("_")) + "Options"
        self._path_names = re.findall(r"\{(\w+)\}", path)

        content = operation.get("requestBody", {}).get("content", {})
        self._body = next(iter(content), None)
        self._fields = [
            Field(p["name"], p["schema"], p.get("required", False), p.get("description", ""))
            for p in operation.get("parameters", [])
            if p["in"] != "path"
        ]
        if self._body == _JSON:
            self._fields += fields_of(self._resolve(content[_JSON]["schema"]))
        names = [python_name(field.name) for field in self._fields]
        if len(set(names)) < len(names):
            raise ValueError(f"{self.name} has two parameters with one name")
        # With detach a route answers 202 in place of a stream, so that has a method of its own.
        self._detaches = "detach" in names
        self._fields = [field for field in self._fields if field.name != "detach"]

    def _resolve(self, schema: Node) -> Node:
        resolved: Node = self._schemas[annotation(schema)] if "$ref" in schema else schema
        return resolved

    def _parameters(self, place: str) -> tuple[str, ...]:
        return tuple(p["name"] for p in self._operation.get("parameters", []) if p["in"] == place)

    def constant(self) -> str:
        arguments = [
            repr(self._operation["operationId"]),
            repr(self._method),
            repr(re.sub(r"\{\w+\}", "{}", self._path)),
        ]
        headers = {python_name(header): header for header in self._parameters("header")}
        extras = {"query": self._parameters("query"), "headers": headers, "body": self._body}
        arguments += [f"{name}={value!r}" for name, value in extras.items() if value]
        if self._operation.get("security") in ([], [{}]):
            arguments.append("needs_token=False")
        return f"{self._constant} = Operation({', '.join(arguments)})\n"

    def options_type(self) -> str:
        optional = [field for field in self._fields if not field.required]
        if not optional:
            return ""
        if self._options in self._schemas:
            raise ValueError(f"a schema has the name {self._options}, which the options of {self.name} need")
        text = f"class {self._options}(TypedDict, total=False):\n"
        text += docstring(f"The optional arguments of `{self.name}`.", indent=4)
        for field in optional:
            kind = annotation(field.schema, argument=True)
            text += f"    {python_name(field.name)}: {kind if kind == 'Any' else kind + ' | None'}\n"
            text += docstring(field.about, indent=4)
        return text

    def methods(self) -> str:
        responses = self._operation["responses"]
        content = responses[min(status for status in responses if status.startswith("2"))].get("content", {})
        media = next(iter(content), None)
        if media is None:
            return self._method_text(self.name, "json", "None")
        schema = content[media]["schema"]
        result = annotation(schema, "types.")
        if media == _JSON:
            return self._method_text(self.name, "json", result) + self._iterator(self._resolve(schema))
        reader = {_EVENTS: "events", _LINES: "lines"}.get(media, "chunks")
        text = self._method_text(self.name, reader, "bytes" if reader == "chunks" else result)
        if self._detaches:
            queued = annotation(responses["202"]["content"][_JSON]["schema"], "types.")
            about = f"As `{self.name}`, but queue the turn and return at once."
            text += self._method_text(f"{self.name}_detached", "json", queued, about=about, fixed="'detach': True")
        return text

    def _iterator(self, page: Node) -> str:
        """Return a method that follows the pages of a list, if the route is one."""
        arrays = [field for field in fields_of(page) if field.schema.get("type") == "array"]
        if "page" not in self._parameters("query") or not arrays:
            return ""
        items = max(arrays, key=lambda field: field.required)
        return self._method_text(
            "iter_" + re.sub("^(list|get)_", "", self.name),
            "pages",
            annotation(items.schema.get("items", {}), "types."),
            about=f"Yield the {items.name} of every page of `{self.name}`. `limit` is the size of a page.",
            last=repr(items.name),
        )

    def _method_text(
        self, name: str, reader: str, result: str, *, about: str = "", fixed: str = "", last: str = ""
    ) -> str:
        required = [field for field in self._fields if field.required]
        # Several required fields have no order that a caller could know.
        keyword_only = ["*"] if len(required) > 1 else []
        signature = ["self", *(f"{name}: str" for name in self._path_names), "/", *keyword_only]
        signature += [f"{python_name(f.name)}: {annotation(f.schema, 'types.', argument=True)}" for f in required]
        arguments = [f"{python_name(field.name)!r}: {python_name(field.name)}" for field in required]
        if self._body not in (None, _JSON):
            signature.append("content: bytes | IO[bytes]")
            last = "content"
        if len(required) < len(self._fields):
            signature.append(f"**options: Unpack[types.{self._options}]")
            arguments.insert(0, "**options")
        if fixed:
            arguments.append(fixed)
        mapping = "options" if arguments == ["**options"] else f"{{{', '.join(arguments)}}}"
        path = f"({', '.join(self._path_names)}{',' if len(self._path_names) == 1 else ''})"
        call = (
            f"self._caller.{reader}({', '.join(filter(None, [f'operations.{self._constant}', path, mapping, last]))})"
        )

        about_text = [about] if about else [self._operation["summary"] + ".", self._operation.get("description", "")]
        head = f"def {name}({', '.join(signature)})"
        doc = docstring(*about_text, indent=8)
        if reader != "json":
            return f"    {head} -> AsyncGenerator[{result}]:\n{doc}        return {call}\n\n"
        if result == "None":
            return f"    async {head} -> None:\n{doc}        await {call}\n\n"
        return f"    async {head} -> {result}:\n{doc}        return cast({result}, await {call})\n\n"


def _schema_type(name: str, schema: Node) -> str:
    text = f"class {name}(TypedDict):\n" + docstring(schema.get("description", name), indent=4)
    for field in fields_of(schema):
        if keyword.iskeyword(field.name):
            raise ValueError(f"{name}.{field.name} cannot be a TypedDict's attribute")
        kind = annotation(field.schema)
        text += f"    {field.name}: {kind if field.required else f'NotRequired[{kind}]'}\n"
        text += docstring(field.about, indent=4)
    return text


def _types_in_order(schemas: Node, source: str) -> str:
    """Define the schemas that the source names, each after those that it needs."""
    defined: dict[str, str] = {}

    def define(name: str) -> None:
        if name not in defined:
            for needed in re.findall(r"#/components/schemas/(\w+)", str(schemas[name])):
                define(needed)
            defined[name] = _schema_type(name, schemas[name])

    code = re.sub(r'""".*?"""', "", source, flags=re.DOTALL)
    for name in sorted(schemas.keys() & re.findall(r"\w+", code)):
        define(name)
    return "\n".join(defined.values())


def modules(document: Node) -> dict[str, str]:
    """Return the source of each module, by its path in the package. Imports that go unused are left to the linter."""
    routes = [
        Route(document, path, method, operation)
        for path, item in sorted(document["paths"].items())
        for method, operation in sorted(item.items())
    ]
    methods = "".join(route.methods() for route in routes)
    options = "\n".join(route.options_type() for route in routes)
    imports = (
        "from collections.abc import AsyncGenerator, Sequence\n"
        "from typing import IO, Any, Literal, NotRequired, TypedDict, Unpack, cast\n"
    )
    schemas = _types_in_order(document["components"]["schemas"], methods + options)
    return {
        "types.py": f'"""The JSON that the API takes and returns."""\n{imports}{schemas}\n{options}',
        "_operations.py": '"""Where each operation is, and where its arguments go."""\n'
        + "from ._call import Operation\n"
        + "".join(route.constant() for route in routes),
        "_async/api.py": f'"""A method for each route."""\n{imports}'
        + "from .. import _operations as operations, types\nfrom .caller import AsyncCaller\n"
        + 'class AsyncAPI:\n    """Every route, by its id in the OpenAPI document."""\n'
        + "    def __init__(self, caller: AsyncCaller) -> None:\n        self._caller = caller\n\n"
        + methods,
    }

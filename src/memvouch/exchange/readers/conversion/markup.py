"""Converts Word and HTML documents with MarkItDown. Its converters are called directly, so it fetches nothing."""

import io
import os
import re
import zipfile
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # MarkItDown loads onnxruntime, which would otherwise report usage.

from bs4 import BeautifulSoup
from markitdown import ResourceLimitExceeded, StreamInfo
from markitdown.converters import DocxConverter, HtmlConverter

from memvouch.exchange.readers.conversion import Converted

# A link keeps only its words.
_STYLE: dict[str, Any] = {"strip": ["a"], "escape_asterisks": False, "escape_underscores": False}
_NOT_CONTENT = "nav, [role=navigation], [hidden], template, noscript, svg, button, select, title"
_DATES = ("date", "article:published_time", "dcterms.date", "dc.date", "dcterms.created")
_PROPERTIES = "docProps/core.xml"
_CREATED = re.compile(rb"<dcterms:created[^<>]*>([^<]+)")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # Word keeps an encrypted document in a stream of this name.


def from_docx(data: bytes) -> Converted:
    if not data.startswith(b"PK") and _ENCRYPTED in data:
        return Converted(problem="encrypted_document")
    try:
        text = DocxConverter().convert(io.BytesIO(data), StreamInfo(), **_STYLE).markdown  # type: ignore[no-untyped-call]
    except ResourceLimitExceeded:
        return Converted(problem="document_too_large")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        created = _CREATED.search(archive.read(_PROPERTIES)) if _PROPERTIES in archive.namelist() else None
    return Converted([(None, text)], created[1].decode() if created else None)


def from_html(data: bytes) -> Converted:
    page = BeautifulSoup(data.decode(), "html.parser")
    tags = {str(tag.get("name") or tag.get("property")).lower(): str(tag.get("content")) for tag in page("meta")}
    for element in page.select(_NOT_CONTENT):
        element.extract()
    text = HtmlConverter().convert_string(str(page), **_STYLE).markdown
    return Converted([(None, text)], next((tags[name] for name in _DATES if name in tags), None))

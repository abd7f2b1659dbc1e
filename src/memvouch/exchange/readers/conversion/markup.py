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

_STYLE: dict[str, Any] = {
    "strip": ["a", "b", "strong", "i", "em", "u"],  # A passage stays the same when a word is linked or made bold.
    "sup_symbol": "^",  # Without it, ten to the sixth would be 106.
    "escape_asterisks": False,
    "escape_underscores": False,
    "escape_misc": True,  # See `_unescaped`.
}
_NOT_CONTENT = (
    "nav, [role=navigation], template, noscript, svg, button, select, title, "
    "[hidden], [style*='display:none' i], [style*='display: none' i]"
)
_ORDINAL = re.compile(r"(?<=\d)\^(st|nd|rd|th|er|e)\^")  # Word raises the "th" of "5th" as it is typed.
_CODE_OR_ESCAPE = re.compile(
    r"(?P<ticks>`++).*?(?P=ticks)|(?P<opens>^(?=\\[#`~]))?\\(?P<mark>\W)", re.DOTALL | re.MULTILINE
)
_DATES = ("date", "article:published_time", "dcterms.date", "dc.date", "dcterms.created")
_PROPERTIES = "docProps/core.xml"
_CREATED = re.compile(rb"<dcterms:created[^<>]*>([^<]+)")
_LIBRARY_DATE = b"2013-12-23T23:15:00Z"  # The library python-docx gives every document that of its template.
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
    date = created[1].decode() if created and created[1] != _LIBRARY_DATE else None
    return Converted([(None, _unescaped(text))], date)


def from_html(data: bytes) -> Converted:
    # Python's own parser nests the items and cells whose end tags are left out.
    page = BeautifulSoup(data.decode(), "lxml")
    tags = {str(tag.get("name") or tag.get("property")).lower(): str(tag.get("content")) for tag in page("meta")}
    for element in page(["html", "body"]):  # Browsers also show what follows the body, and MarkItDown would not.
        element.unwrap()
    for element in page.select(_NOT_CONTENT):
        element.extract()
    text = HtmlConverter().convert_string(str(page), **_STYLE).markdown
    return Converted([(None, _unescaped(text))], next((tags[name] for name in _DATES if name in tags), None))


def _unescaped(markdown: str) -> str:
    """Takes out the backslashes that mark the document's own punctuation, outside code.

    A line such as "# of rooms" is indented instead, so that it cannot pass for a heading or a block of code.
    """

    def plain(found: re.Match[str]) -> str:
        return found[0] if found["ticks"] else "    " * (found["opens"] is not None) + found["mark"]

    return _CODE_OR_ESCAPE.sub(plain, _ORDINAL.sub(r"\1", markdown))

"""Bytes to text, for configs and tables alike."""


def decode(raw: bytes, encoding: str | None = None) -> str:
    """The text in `raw`. Raises UnicodeError where it is not text in that encoding."""
    import chardet

    return raw.decode(encoding or chardet.detect(raw)["encoding"] or "utf-8")

"""Bytes to text, for configs and tables alike."""


def decode(raw: bytes, encoding: str | None = None) -> str:
    """The text in `raw`. Raises UnicodeError where it is not text in that encoding."""
    return raw.decode(encoding or encoding_of(raw))


def encoding_of(raw: bytes) -> str:
    """The likeliest encoding, judged on every byte: the first accent may come late."""
    import chardet

    found = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=True)
    return found["encoding"] or "utf-8"

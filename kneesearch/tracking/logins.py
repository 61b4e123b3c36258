"""A tracking URI's login. It stays in the user's private cache, and out of everything that a sweep writes."""

import re

from kneesearch.storage.files import atomic, cache_folder, digest


def without_login(uri: str) -> str:
    """Without the user and password before its host, and without secrets in its query."""
    uri = re.sub(r"(?<=://)(?!/).*@", "", uri)
    return re.sub(r"(?i)(?<=[?&;])\w*(password|passwd|pwd|token|secret)=[^&;]*[&;]?", "", uri).rstrip("?&;")


def remember_login(uri: str) -> str:
    """Returns the URI that may be written down."""
    public = without_login(uri)
    path = cache_folder("logins") / digest(public)
    if public == uri:
        path.unlink(missing_ok=True)
    else:
        with atomic(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(uri, encoding="utf-8")
    return public


def with_login(uri: str) -> str:
    path = cache_folder("logins") / digest(uri)
    return path.read_text(encoding="utf-8") if path.exists() else uri

"""Who may talk to the page's server: a browser on this computer, or at the end of a tunnel to it."""

import re
import secrets

from flask import Request

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The address holds the token.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_token() -> str:
    return secrets.token_hex(16)


def refusal(request: Request, token: str) -> str | None:
    """Why a request is not answered, or None.

    The token is the first part of the path. A cookie would also be sent to every other port of this computer.
    """
    host = request.headers.get("Host", "")
    # Any port is taken, since an SSH tunnel may have another one at its near end.
    if not _LOOPBACK.fullmatch(host):
        return "This page opens only at 127.0.0.1 or localhost. From another computer, use an SSH tunnel."
    if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
        return "Another site may not use this page."
    given = request.path.removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return "This address is incomplete or out of date. Copy the whole address that mmhen has printed."
    return None

"""Who may open the page. `panel serve` listens on every interface, and a visitor can start work."""

from ipaddress import ip_address
from typing import Any

import panel as pn

REFUSAL = (
    "This explorer serves only the machine that it runs on. To reach it from elsewhere, use an SSH "
    "tunnel, or start panel serve with --basic-auth or an OAuth provider."
)
# With one of these the request came through a proxy, or its address may be whatever it claims.
_FORWARDED = {"forwarded", "x-forwarded-for", "x-real-ip"}


def admits_visitor() -> bool:
    """Outside a server there is no visitor, and nothing to refuse."""
    context = pn.state.curdoc and pn.state.curdoc.session_context
    return not context or _admitted(context.request)


def _admitted(request: Any) -> bool:
    if pn.config.basic_auth or pn.config.oauth_provider:
        return pn.state.user not in (None, "guest")
    forwarded = _FORWARDED & {header.lower() for header in request.headers}
    # The host is checked too, since a foreign site can point its own name at loopback.
    return not forwarded and _loopback(request.remote_ip) and _loopback(request.host_name)


def _loopback(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback

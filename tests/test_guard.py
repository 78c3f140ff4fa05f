"""Who is admitted. Every request here is a mock."""

from types import SimpleNamespace

import panel as pn
import pytest

import aal_dash as ad
from aal_dash.ui import guard
from aal_dash.ui.page import page


@pytest.fixture
def visitor(monkeypatch):
    def arrive(address, host="localhost", headers=(), user=None, **login):
        request = SimpleNamespace(remote_ip=address, host_name=host, headers=dict(headers))
        document = SimpleNamespace(session_context=SimpleNamespace(request=request))
        config = SimpleNamespace(**{"basic_auth": None, "oauth_provider": None, **login})
        state = SimpleNamespace(curdoc=document, user=user)
        monkeypatch.setattr(guard, "pn", SimpleNamespace(state=state, config=config))

    return arrive


@pytest.mark.parametrize(
    ("address", "host", "admitted"),
    [
        ("127.0.0.1", "localhost", True),
        ("127.0.0.1", "127.0.0.1", True),
        ("::1", "[::1]", True),
        ("::ffff:127.0.0.1", "LOCALHOST", True),
        ("192.0.2.7", "localhost", False),
        ("::ffff:192.0.2.7", "localhost", False),
        ("127.0.0.1", "example.org", False),
        ("127.0.0.1", "localhost.example.org", False),
        ("", "localhost", False),
    ],
)
def test_only_loopback_is_admitted(visitor, address, host, admitted):
    visitor(address, host)
    assert guard.admits_visitor() == admitted


@pytest.mark.parametrize("header", ["X-Forwarded-For", "x-real-ip", "Forwarded"])
def test_a_proxied_request_is_refused(visitor, header):
    visitor("127.0.0.1", headers={header: "127.0.0.1"})
    assert not guard.admits_visitor()


@pytest.mark.parametrize("login", [{"basic_auth": "secret"}, {"oauth_provider": "github"}])
@pytest.mark.parametrize(("user", "admitted"), [("ada", True), ("guest", False), (None, False)])
def test_a_login_admits_its_users_from_anywhere(visitor, login, user, admitted):
    visitor("192.0.2.7", "example.org", user=user, **login)
    assert guard.admits_visitor() == admitted


def test_a_refused_visitor_gets_nothing_but_the_reason(visitor, tmp_path):
    run = ad.Run(tmp_path / "run")
    visitor("192.0.2.7")
    for shown in (page(tmp_path), ad.Explorer(run).__panel__()):
        assert isinstance(shown, pn.pane.HTML)
        assert "SSH tunnel" in shown.object

"""The server's guards, tried with plain requests to a server of the test's own."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

ZONE = {"id": "a", "name": "feeder", "points": [[1, 1], [30, 1], [30, 30]]}


def ask(server, path, body=None, *, token=True, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    prefix = urlsplit(server.url).path if token else "/"
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection.request("GET" if body is None else "POST", prefix + path, data, headers)
    response = connection.getresponse()
    response.data = response.read()
    connection.close()
    return response


def test_it_listens_on_loopback_alone_with_a_new_token_each_time_and_frees_its_port(serve, analysis):
    with serve(analysis) as first:
        addresses = [one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"]
        assert [address.ip for address in addresses if address.port == first.port] == ["127.0.0.1"]
    second = serve(analysis, first.port)
    assert second.url != first.url and len(urlsplit(second.url).path) > 32
    assert ask(first, "api/study").status == 403
    assert ask(second, "api/study").status == 200


def test_every_route_needs_the_token(serve, analysis):
    server = serve(analysis)
    paths = [rule.rule.split("/", 2)[2] for rule in server.app.flask.url_map.iter_rules()]
    for path in [*paths, "static/main.js", "%C3%A9/api/study", f"{'0' * 32}/api/study"]:
        for body in None, ZONE:
            assert ask(server, path, body, token=False).status == 403, path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9001", "Origin": "http://localhost:9001"}, 200),
        ({"Host": "[::1]:9001", "Origin": "http://[::1]:9001"}, 200),
        ({"Host": "hens.example"}, 403),
        ({"Host": "localhost.hens.example:80", "Origin": "http://localhost.hens.example:80"}, 403),
        ({"Origin": "http://hens.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9001", "Origin": "http://localhost:9002"}, 403),
    ],
)
def test_host_and_origin_may_be_those_of_a_tunnel_and_no_others(serve, analysis, headers, status):
    assert ask(serve(analysis), "api/zones/put?camera=cage", ZONE, **headers).status == status
    assert (analysis / "zones/cage.json").exists() == (status == 200)


def test_only_the_pages_own_files_are_served(serve, analysis):
    server = serve(analysis)
    script = ask(server, "static/main.js")
    assert script.getheader("Content-Type").startswith("text/javascript")
    assert "default-src 'none'" in script.getheader("Content-Security-Policy")
    for path in "analysis.json", "static/../app.py", "static/%2e%2e/app.py", f"static/{analysis}/frame.png":
        assert ask(server, path).status in (308, 404), path
    answer = ask(server, "api/zones/picture?camera=../cage")
    assert (answer.status, json.loads(answer.data)["code"]) == (400, "unknown_name")


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[" * 100_000,
        b'"\xff"',
        ZONE | {"id": "../a"},
        ZONE | {"name": " "},
        ZONE | {"points": [[1, 1], [2, 2], [3, 3]]},
        ZONE | {"points": [[1, 1], [2, "x"], [3, 9]]},
    ],
    ids=range(7),
)
def test_a_bad_request_is_refused_and_writes_nothing(serve, analysis, body):
    answer = ask(serve(analysis), "api/zones/put?camera=cage", body)
    assert answer.status == 400 and json.loads(answer.data)["error"]
    assert not (analysis / "zones").exists()


def test_a_folder_without_a_page_a_second_server_and_a_port_in_use_are_refused(mmhen, serve, analysis):
    assert mmhen("review", analysis / "nothing").codes == ["not_found"]
    assert mmhen("review", analysis / "figures").codes == ["unsupported"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = mmhen("review", analysis, "--port", taken.getsockname()[1])
    assert [(problem.code, problem.option) for problem in outcome.problems] == [("unavailable", "port")]
    serve(analysis)
    assert mmhen("review", analysis, "--no-browser").codes == ["busy"]

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import bayesirr as bi

# Made up, in the layout of the SNSF file.
CONTENT = (
    b"proposal,assessor,grade,section,Fund\n"
    b"p1,voter1,A,one,1\np1,voter2,AB,one,1\np2,voter1,C,two,0\np2,voter2,D,two,0\n"
)


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        content, n_requests = CONTENT, 0

        def do_GET(self):
            Handler.n_requests += 1
            self.send_response(200 if Handler.content else 404)
            self.end_headers()
            self.wfile.write(Handler.content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        threading.Thread(target=local.serve_forever, daemon=True).start()
        source = replace(
            bi.datasets.SOURCES["snsf"],
            folder=f"http://127.0.0.1:{local.server_port}",
            sha256=hashlib.sha256(CONTENT).hexdigest(),
        )
        monkeypatch.setitem(bi.datasets.SOURCES, "snsf", source)
        monkeypatch.delenv("BAYESIRR_DATA", raising=False)
        monkeypatch.setenv("BAYESIRR_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Handler
        local.shutdown()


def test_a_file_is_downloaded_once(server):
    bi.datasets.load("snsf")
    ratings = bi.datasets.load("snsf")
    assert server.n_requests == 1
    assert ratings.score.tolist() == [6, 5, 2, 1]
    assert len(ratings.rater.names) == 4


@pytest.mark.parametrize(
    ("content", "message"), [(CONTENT + b"x", "checksum"), (b"", "BAYESIRR_DATA")]
)
def test_a_bad_download_is_refused_and_not_kept(server, content, message):
    server.content = content
    with pytest.raises(bi.RatingsError, match=message):
        bi.datasets.load("snsf")
    server.content = CONTENT
    assert len(bi.datasets.load("snsf")) == 4


def test_a_local_copy_is_checked_too(monkeypatch, tmp_path):
    (tmp_path / "AIBS.rda").write_bytes(b"other")
    monkeypatch.setenv("BAYESIRR_DATA", str(tmp_path))
    with pytest.raises(bi.RatingsError, match="checksum"):
        bi.datasets.load("aibs")


@pytest.mark.parametrize(
    ("name", "counts"),
    [("aibs", (216, 72, 26)), ("nih", (5802, 2076, 4555)), ("snsf", (2838, 353, 36))],
)
def test_the_published_counts(public, name, counts):
    ratings = public(name)
    assert (len(ratings), ratings.n_items, len(ratings.rater.names)) == counts

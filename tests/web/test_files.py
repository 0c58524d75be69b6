"""How the page's files are served."""

import mimetypes

from fastapi import FastAPI
from fastapi.testclient import TestClient

from fewphoton.web import add_page


def test_files_have_their_types_and_policy_whatever_the_system_says(monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    add_page(app := FastAPI())
    types = {"/": "html", "/page/main.js": "javascript", "/page/plotly.min.js": "javascript", "/page/base.css": "css"}
    with TestClient(app) as client:
        for path, kind in types.items():
            headers = client.get(path).headers
            assert headers["content-type"] == f"text/{kind}; charset=utf-8"
            assert "default-src 'none'; script-src 'self';" in headers["content-security-policy"]
            assert client.get(path, headers={"If-None-Match": headers["etag"]}).status_code == 304

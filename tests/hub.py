"""A stand-in for the Hugging Face Hub on loopback, which the real client talks to."""

import base64
import hashlib
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http

WRITER, READER = "hf_writer", "hf_reader"
_REPO = r"([^/]+/[^/]+)"


class Refusal(Exception):
    def __init__(self, status, code="", message=""):
        self.status, self.headers = status, {"X-Error-Code": code, "X-Error-Message": message}


@dataclass
class Repository:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    @property
    def files(self):
        return self.commits.get(self.refs.get("main"), {})

    def commit(self, files):
        name = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[name], self.refs["main"] = dict(files), name
        return name

    def at(self, revision):
        commit = self.refs.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return commit, self.commits[commit]


class Hub(ThreadingHTTPServer):
    """`cut` names a file whose transfers break off, and `status` answers every request."""

    def __init__(self, home, monkeypatch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.large, self.requests = {}, {}, []
        self.cut = self.status = None
        self.url, self.cache = f"http://127.0.0.1:{self.server_port}", home / "hub"
        self._patch = monkeypatch
        # Bound, so that the port is ours, and never listening.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

        self._point_at(self.url)
        self._set(HF_HOME=home, HF_HUB_CACHE=self.cache, HF_TOKEN_PATH=home / "token")
        self._set(HF_HUB_DISABLE_XET=True, HF_HUB_DISABLE_TELEMETRY=True, HF_HUB_OFFLINE=False)
        self._set(HF_HUB_DISABLE_UPDATE_CHECK=True)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_CO_STAGING"):
            monkeypatch.delenv(name, raising=False)
        # The client waits for seconds between its retries.
        for module in (file_download, _http):
            hasty = SimpleNamespace(**vars(module.time) | {"sleep": lambda seconds: None})
            monkeypatch.setattr(module, "time", hasty)

    def add(self, name, files, **settings):
        """Commits a folder or a dict of files, and returns the commit."""
        if not isinstance(files, dict):
            paths = (path for path in files.rglob("*") if path.is_file())
            files = {path.relative_to(files).as_posix(): path.read_bytes() for path in paths}
        return self.repositories.setdefault(name, Repository(**settings)).commit(files)

    def downloads(self):
        found = (re.fullmatch(r"GET .*/resolve/\w+/(.+)", line) for line in self.requests)
        return {match[1] for match in found if match}

    def offline(self, is_offline=True):
        self._set(HF_HUB_OFFLINE=is_offline)

    def unplug(self):
        self._point_at("http://{}:{}".format(*self._dead_end.getsockname()))

    def close(self):
        self.shutdown()
        self.server_close()
        self._dead_end.close()

    def _point_at(self, url):
        self._patch.setenv("HF_ENDPOINT", url)
        self._patch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        self._patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    def _set(self, **settings):
        """For this process, whose client has read its environment, and for its children."""
        for name, value in settings.items():
            self._patch.setenv(name, str(value))
            self._patch.setattr(constants, name, value if isinstance(value, bool) else str(value))


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        line = f"{self.command} {urlsplit(self.path).path}"
        self.server.requests.append(line)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            if self.server.status:
                raise Refusal(self.server.status)
            if self.token not in ("", WRITER, READER):
                raise Refusal(401, message="Invalid credentials in Authorization header")
            for pattern, route in self.ROUTES.items():
                if match := re.fullmatch(pattern, line):
                    return route(self, *(part and unquote(part) for part in match.groups()))
            raise Refusal(404)
        except Refusal as refusal:
            self.send({}, refusal.status, refusal.headers)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass

    def send(self, content, status=200, headers=None, cut=False):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        headers = {"Content-Length": len(content), **(headers or {})}
        if not self.token:
            headers["X-HF-Warning"] = f"{self.server.url}; Set a token for higher rate limits."
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if cut else content)

    def repository(self, name):
        found = self.server.repositories.get(name)
        if found is None or (found.private and not self.token):
            raise Refusal(404, "RepoNotFound") if self.token else Refusal(401)
        return found

    def must_write(self):
        if self.token != WRITER:
            raise Refusal(403, message="No right to write") if self.token else Refusal(401)

    def info(self, name, revision):
        repository = self.repository(name)
        commit, _ = repository.at(revision or "main")
        self.send({"id": name, "sha": commit, "private": repository.private})

    def tree(self, name, revision):
        _, files = self.repository(name).at(revision)
        self.send(
            [
                dict(type="file", path=path, size=len(data), oid=hashlib.sha1(data).hexdigest())
                for path, data in files.items()
            ]
        )

    def file(self, name, revision, path):
        repository = self.repository(name)
        if repository.gated:
            raise Refusal(403, "GatedRepo")
        commit, files = repository.at(revision)
        if path not in files:
            raise Refusal(404, "EntryNotFound")
        digest = hashlib.sha256 if path.endswith((".h5", ".safetensors")) else hashlib.sha1
        headers = {"X-Repo-Commit": commit, "ETag": digest(files[path]).hexdigest()}
        self.send(files[path], headers=headers, cut=path == self.server.cut)

    def create(self):
        self.must_write()
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        exists = name in self.server.repositories
        if not exists:
            self.server.add(
                name, {".gitattributes": b""}, private=asked.get("visibility") == "private"
            )
        self.send({"url": f"{self.server.url}/{name}"}, 409 if exists else 200)

    def preupload(self):
        self.must_write()
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".h5") else "regular" for path in paths}
        self.send({"files": [dict(path=p, uploadMode=modes[p], shouldIgnore=False) for p in paths]})

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for item in objects:
            item["actions"] = {"upload": {"href": f"{self.server.url}/large/{item['oid']}"}}
        self.send({"objects": objects})

    def store(self, oid):
        if not self.server.cut:
            self.server.large[oid] = self.body
            self.send({})

    def commit(self, name):
        self.must_write()
        files = dict(self.repository(name).files)
        for line in self.body.splitlines():
            match json.loads(line):
                case {"key": "header", "value": {"parentCommit": parent}}:
                    if parent != self.repository(name).refs["main"]:
                        raise Refusal(412, message="A commit has happened since")
                case {"key": "file", "value": {"path": path, "content": content}}:
                    files[path] = base64.b64decode(content)
                case {"key": "lfsFile", "value": {"path": path, "oid": oid}}:
                    files[path] = self.server.large[oid]
                case {"key": "deletedFile", "value": {"path": path}}:
                    del files[path]
        commit = self.server.add(name, files)
        self.send({"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"})

    ROUTES = {
        rf"GET /api/models/{_REPO}(?:/revision/(.+))?": info,
        rf"GET /api/models/{_REPO}/tree/([^/]+)": tree,
        rf"(?:GET|HEAD) /{_REPO}/resolve/([^/]+)/(.+)": file,
        "POST /api/repos/create": create,
        "POST /api/validate-yaml": lambda self: self.send({}),
        "POST /api/models/.+/preupload/main": preupload,
        r"POST /.+\.git/info/lfs/objects/batch": batch,
        r"PUT /large/(\w+)": store,
        rf"POST /api/models/{_REPO}/commit/main": commit,
    }

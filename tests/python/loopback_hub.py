"""A Hugging Face hub on the loopback interface, with the routes that its client downloads by."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

API = re.compile(r"/api/(\w+/[^/]+/[^/]+)/(revision|tree)/([^/]+)")
FILE = re.compile(r"/((?:datasets/|spaces/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")


def is_large(name):
    return not name.endswith((".json", ".yml", ".txt"))


def checksum(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def tree_entry(name, content):
    entry = {"type": "file", "path": name, "size": len(content), "oid": checksum(name, content)}
    if is_large(name):
        entry["lfs"] = {"oid": entry["oid"], "size": len(content), "pointerSize": 130}
    return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((self.command, unquote(path), self.headers["Authorization"]))
        api, file = API.fullmatch(path), FILE.fullmatch(path)
        if not hub.online or not (api or file):
            return
        repository, revision = api.group(1, 3) if api else file.group(1, 2)
        repository = repository.removeprefix("models/")
        if (repository, unquote(revision)) not in hub.revisions:
            is_known = any(known == repository for known, _ in hub.revisions)
            code = "RevisionNotFound" if is_known else "RepoNotFound"
            return self.answer(404, headers={"X-Error-Code": code})
        commit, files = hub.revisions[repository, unquote(revision)]
        if file:
            return self.send_file(commit, unquote(file[3]), files)
        entries = [tree_entry(*item) for item in files.items()]
        reply = entries if api[2] == "tree" else {"id": repository, "sha": commit}
        self.answer(200, json.dumps(reply).encode())

    do_HEAD = do_GET

    def send_file(self, commit, name, files):
        hub = self.server
        if name not in files or name in hub.withheld:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound"})
        content = files[name]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hub.etag or checksum(name, content)}"'}
        if hub.storage:
            moved = {"Location": hub.storage.url + self.path, "X-Linked-Size": len(content)}
            return self.answer(302, headers=headers | moved)
        self.answer(200, content[::-1] if name in hub.garbled else content, headers)


class Hub(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.revisions = {}
        self.requests = []
        self.online = True  # or it hangs up
        self.storage = None  # another Hub, to which files redirect
        self.etag = None
        self.withheld = set()
        self.garbled = set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, files, repository="owner/name", revision="main", commit=None):
        commit = commit or hashlib.sha1(repr(files).encode()).hexdigest()
        for name in (revision, commit):
            self.revisions[repository, name] = (commit, files)
        return commit

    def downloaded(self):
        paths = [path for method, path, _ in self.requests if method == "GET"]
        return sorted(match[3] for match in map(FILE.fullmatch, paths) if match)

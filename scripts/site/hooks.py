"""What MkDocs needs beyond docs/: the changelog, the C and C++ reference, and linked sources.

A page links to a source by its relative path, which works in a repository browser. For the site,
each such source becomes a page under source/, and a public header leads to Doxygen's page for it.
A link to nothing is left as it is, so that the strict build rejects it.
"""

import os
import posixpath
import re
import subprocess
import tempfile
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
LINK_OUT_OF_DOCS = re.compile(r"(?<=\]\()\.\./([^)#\s]+)")
LANGUAGES = {".h": "cpp", ".cl": "c", ".txt": "text", "": "text"}


def doxygen_files() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        settings = (ROOT / "scripts/site/Doxyfile").read_text() + f'OUTPUT_DIRECTORY = "{folder}"\n'
        if subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=ROOT).returncode != 0:
            raise PluginError("Doxygen found faults in the public headers' comments")
        html = Path(folder, "html")
        files = (path for path in html.rglob("*") if path.is_file())
        return {f"cpp/{path.relative_to(html)}": path.read_bytes() for path in files}


def page_for(source: str) -> str:
    """From a path in the repository to one in the site."""
    path = Path(source)
    if source == "CHANGELOG.md":
        return "changelog.md"
    if path == Path("include/skiff"):
        return "cpp/files.html"
    if path.is_relative_to("include/skiff") and path.suffix == ".h":
        return f"cpp/{path.stem.replace('_', '__')}_8h.html"
    # MkDocs leaves out any name that starts with a dot.
    return f"source/{path}.md".replace("/.", "/_")


def add_source(source: Path, pages: dict[str, str | bytes]) -> None:
    """A file as highlighted text, or a folder as a list of links to all that it holds."""
    path, page = ROOT / source, page_for(str(source))
    if page in pages or not path.exists():
        return
    if path.is_dir():
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output([*listing, source], cwd=ROOT, text=True).split("\0")[:-1]
        body = ""
        for name in sorted(name for name in names if (ROOT / name).is_file()):
            add_source(Path(name), pages)
            link = posixpath.relpath(page_for(name), posixpath.dirname(page))
            body += f"- [`{os.path.relpath(name, source)}`]({link})\n"
    else:
        language = LANGUAGES.get(path.suffix, path.suffix[1:])
        body = f"````````{language}\n{path.read_text(errors='replace')}\n````````\n"
    pages[page] = f"---\nsearch: {{exclude: true}}\nhide: [toc]\n---\n# `{source}`\n\n{body}"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages: dict[str, str | bytes] = {**doxygen_files()}
    pages["changelog.md"] = (ROOT / "CHANGELOG.md").read_text().replace("](docs/", "](")
    for file in files.documentation_pages():
        for source in LINK_OUT_OF_DOCS.findall(file.content_string):
            add_source(Path(source), pages)
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.file.src_uri.startswith("source/"):
        return markdown
    return LINK_OUT_OF_DOCS.sub(
        lambda link: page_for(link[1]) if (ROOT / link[1]).exists() else link[0], markdown
    )

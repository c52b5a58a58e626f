"""Finds the dead links of Markdown pages."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit


def prose(page: Path) -> str:
    """The page without its blocks of code."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    found: set[str] = set()
    for heading in re.findall(r"(?m)^#+ (.+)$", prose(page)):
        anchor = name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{name}-{repeats}"
        found.add(anchor)
    return found


def dead_links(root: Path, pages: Iterable[Path]) -> Iterator[str]:
    """Each relative link that leads to no file or heading within `root`."""
    for page in pages:
        for link in re.findall(r"\]\(([^)\s]+)", re.sub("`[^`]*`", "", prose(page))):
            url = urlsplit(link)
            if url.scheme:
                continue
            target = (page.parent / unquote(url.path) if url.path else page).resolve()
            if not (
                target.is_relative_to(root.resolve())
                and target.exists()
                and (not url.fragment or url.fragment in anchors(target))
            ):
                yield f"{page.relative_to(root)}: {link}"

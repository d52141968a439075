"""The files that a change brings to the gate, and their content."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from action import git
from action.commits import Change
from action.patterns import select
from action.settings import NoVerdictError, given_lines

_LFS_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})\s+size \d", re.MULTILINE)
_LFS_POINTER_BYTES = 1024


@dataclass(frozen=True)
class ChangedFile:
    """`filter` is the one that .gitattributes gives it."""

    path: str
    entry: git.Entry
    filter: str | None

    def read(self) -> bytes:
        """Raises NoVerdictError where git holds only a stand-in, which must not be judged in the content's place."""
        if self.entry.mode == git.LINK:
            raise NoVerdictError("this is a link, which could lead anywhere; commit a file, or exclude it with !PATH")
        if self.entry.mode == git.SUBMODULE:
            raise NoVerdictError("this is a submodule; gate it in its own repository, and exclude it with !PATH")
        blob = git.run("cat-file", "blob", self.entry.object_id, failure="cannot read the file from git")
        if len(blob) < _LFS_POINTER_BYTES and (pointer := _LFS_POINTER.search(blob)):
            return self._read_from_lfs(pointer[1].decode())
        if self.filter not in (None, "lfs"):
            raise NoVerdictError("git holds only what a filter made of this; unset it in .gitattributes, or use !PATH")
        return blob

    def _read_from_lfs(self, digest: str) -> bytes:
        checked_out = Path(git.root(), self.path)
        content = checked_out.read_bytes() if checked_out.is_file() else b""
        if hashlib.sha256(content).hexdigest() != digest:
            raise NoVerdictError("only its Git LFS pointer is here; check this commit out with lfs: true")
        return content


def changed_files(change: Change) -> tuple[list[ChangedFile], list[str]]:
    """The files to gate, and the changed submodules that no pattern selects."""
    # The base counts too, so that a pattern is no mistake just because this change deletes its last file.
    commits = {change.head, *change.since, change.base or change.head}
    trees = {commit: git.entries(commit) for commit in commits}
    selected = select(given_lines("files"), {commit: tree.keys() for commit, tree in trees.items()})
    # A link or a submodule in the place of a gated folder would otherwise look like a deletion.
    folders = {str(folder) for path in selected for folder in PurePosixPath(path).parents}

    gated: dict[str, git.Entry] = {}
    submodules = []
    for path, entry in trees[change.head].items():
        if change.since and all(trees[commit].get(path) == entry for commit in change.since):
            if entry.mode == git.LINK and path in selected and (target := _changed_target(path, change)):
                gated[path] = target
        elif path in selected or (path in folders and entry.mode in (git.LINK, git.SUBMODULE)):
            gated[path] = entry
        elif entry.mode == git.SUBMODULE:
            submodules.append(path)
    filters = git.filters(change.head, gated)
    return [ChangedFile(path, entry, filters.get(path)) for path, entry in gated.items()], submodules


def _changed_target(link: str, change: Change) -> git.Entry | None:
    """A link that stays as it is shows new content when its target changes."""
    kind, object_id = git.link_target(change.head, link)
    if all(git.link_target(commit, link) == (kind, object_id) for commit in change.since):
        return None
    return git.Entry("100644" if kind == "blob" else git.LINK, object_id)

"""A program that a task brings: one executable, or a zipped folder."""

import zipfile

from django.conf import settings

from scheduler.actions.request import Program
from scheduler.catalog import paths
from scheduler.catalog.package import Package
from scheduler.models import Definition, File
from scheduler.models.files import Form
from scheduler.models.packages import digest_of
from scheduler.problems import parse, refuse, unknown
from scheduler.storage import files

MOST_FILES = 100_000


def runnable(program: Program, file: File) -> File:
    """The file to send to resources."""
    if program.run:
        _check_folder(file, program.run)
        return file
    if not files.head_of(file, 8).removeprefix(b"\xef\xbb\xbf").startswith((b"#!", b"\x7fELF")):
        if file.form != Form.BINARY:
            raise refuse("", f"Start {file.name} with a line such as #!/bin/bash.", "not_a_program")
        if files.head_of(file, 2) == b"PK":
            raise refuse("run", f"Name the file in {file.name} to run.", "required")
    if file.form != Form.WINDOWS_TEXT:
        return file
    return files.with_unix_lines(file)


def _check_folder(file: File, run: str) -> None:
    try:
        with files.open_stored(file) as stream:
            members = [each for each in zipfile.ZipFile(stream).infolist() if not each.is_dir()]
        names = [paths.check_relative(member.filename) for member in members]
        if any("\\" in member.filename for member in members):
            raise ValueError("a path has a backslash; zip it with another program")
    except (zipfile.BadZipFile, NotImplementedError, OSError):
        raise refuse("", f"With `run`, {file.name} must be a zip of the folder.") from None
    except ValueError as error:
        raise refuse("", f"In {file.name}: {error}.") from None
    if len(members) > MOST_FILES or sum(m.file_size for m in members) > settings.MOST_FILE_BYTES:
        most = f"{MOST_FILES:,} files and {settings.MOST_FILE_BYTES >> 30} GB"
        raise refuse("", f"A program has at most {most}.", "too_large")
    plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if any(member.flag_bits & 1 or member.compress_type not in plain for member in members):
        raise refuse("", f"Zip {file.name} with no password and the usual compression.")
    if run not in names:
        raise refuse("run", unknown(f"file in {file.name} called", run, names[:2000]))


def with_results(definition: Definition, program: Program) -> Definition:
    if not program.results:
        return definition
    for name, result in program.results.items():
        if "{" in str(result.get("file", "")):  # only admins write templates
            raise refuse(f"results.{name}.file", "Give a name or a pattern without braces.")
    body = definition.body | {"results": definition.body.get("results", {}) | program.results}
    own = Definition(digest=digest_of(body), body=body)
    parse(Package, body)
    return own

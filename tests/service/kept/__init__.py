"""Files as each released format left them, which every later version must open whole.

`python -m tests.service.kept` adds a folder for today's format. The folders that are here never change.
"""

import gzip
import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton.store.folder import FILE_NAME
from tests.service import toy

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/design.fewphoton"))
TOKEN = "a-token-for-tests"


@contextmanager
def opened(data_dir, folder=None, before=None, **settings):
    """A service on a copy of the kept database, and what each path answered when that was made."""
    folder = folder or FOLDERS[-1]
    data_dir.mkdir(exist_ok=True)
    (data_dir / FILE_NAME).write_bytes(gzip.decompress((folder / "database.sqlite.gz").read_bytes()))
    if before:
        with closing(sqlite3.connect(data_dir / FILE_NAME)) as database, database:
            before(database)
    with running(Settings(data_dir=data_dir, port=0, workers=1, **settings)) as url, toy.Api(url) as api:
        yield api, json.loads(gzip.decompress((folder / "replies.json.gz").read_bytes()))


def import_design(api, folder=None):
    """Sets the toy simulator up, and gives a design for it."""
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    content = ((folder or FOLDERS[-1]) / "design.fewphoton").read_bytes()
    return api.post("/imports", files={"file": ("design.fewphoton", content)}).raise_for_status().json()

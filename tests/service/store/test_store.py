from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import Field
from sqlalchemy.exc import IntegrityError, NoResultFound

from fewphoton.errors import ConflictError, NotFoundError, UnavailableError
from fewphoton.schemas.arrays import Vector, empty
from fewphoton.schemas.base import Work
from fewphoton.schemas.run_options import Tag
from fewphoton.store import Database, Filter, Record, Records, SpectrumStore, StoredSpectrum, back_up, tables
from fewphoton.store import spectra as spectrum_store
from fewphoton.store.folder import FILE_NAME
from fewphoton.store.record import PackedRecord


class SampleSummary(Work):
    sample: str = ""
    notes: str = ""
    verdict: str = ""
    chemical: str = ""
    metadata: list[Tag] = Field(default=[])


class Sample(Record, SampleSummary):
    KIND, SUMMARY = "sample", SampleSummary
    remark: str = ""
    x: Vector = empty()


class Packed(PackedRecord):
    KIND, SUMMARY = "packed", Work


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


def test_migrations_make_the_tables_that_the_code_uses(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.schema) == []


def test_commits_are_durable(database):
    with database.reading() as connection:
        pragmas = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]
    assert pragmas == ["wal", 2]


def test_a_folder_has_one_service_at_a_time(database, tmp_path):
    with pytest.raises(ConflictError, match="Another service"):
        Database(tmp_path)


def test_a_finished_record_cannot_be_changed(database):
    records, record = Records(database), Sample(sample="a", remark="not listed", x=np.arange(3))
    records.add(record)
    records.save(record.ended("done"))
    with pytest.raises(NoResultFound):
        records.save(record.model_copy(update={"sample": "b"}))
    kept = records.get(Sample, record.id)
    assert (kept.status, kept.sample, kept.remark, kept.x.tolist()) == ("done", "a", "not listed", [0, 1, 2])
    assert [type(summary) for summary in records.summaries(Sample, Filter(), 5)] == [SampleSummary]


def test_arrays_of_every_layout_come_back(database):
    table = np.arange(6.0).reshape(2, 3)
    given = [table, table.T, table[:0], np.array(True), np.array(["a\n", "é"]), np.ones(2, "i4,f8")]
    record = Packed(packed={f"part/{place}": array for place, array in enumerate(given)})
    Records(database).add(record)
    back = Records(database).get(Packed, record.id).packed
    assert list(back) == list(record.packed)
    assert [(one.dtype, one.shape, one.tolist()) for one in back.values()] == [
        (one.dtype, one.shape, one.tolist()) for one in given
    ]


def test_a_library_is_stored_whole_or_not_at_all(database):
    axis, library = np.arange(3.0), Sample()
    spectra = [StoredSpectrum("a", "file", "cm-1", axis, axis), StoredSpectrum(None, "file", "cm-1", axis, axis)]
    with pytest.raises(IntegrityError):
        SpectrumStore(database).add(library, spectra)
    with pytest.raises(NotFoundError):
        Records(database).get(Sample, library.id)
    with database.reading() as connection:
        assert connection.execute(tables.spectra.select()).all() == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (Filter(), [2, 1, 0]),
        (Filter(search="STRASSE well"), [0]),
        (Filter(search="100%"), [1]),
        (Filter(search="%"), [1]),
        (Filter(search="b7"), [2]),
        (Filter(chemical="ACETONE"), [2, 0]),
        (Filter(chemical="acetone", metadata=[("well", "A1")]), [0]),
        (Filter(metadata=[("well", "A1"), ("well", "B7")]), []),
        (Filter(verdict="unknown"), [1]),
        (Filter(since=datetime(2030, 1, 2, tzinfo=UTC)), [2, 1]),
        (Filter(until=datetime(2030, 1, 2, 1, tzinfo=timezone(timedelta(hours=1)))), [0]),
    ],
)
def test_filters(database, where, expected):
    summaries = [
        {
            "sample": "Straße",
            "notes": "first well",
            "chemical": "Acetone",
            "metadata": [{"key": "well", "value": "A1"}],
        },
        {"sample": "100% pure", "verdict": "unknown", "metadata": [{"key": "well", "value": "A1"}]},
        {"chemical": "acetone", "metadata": [{"key": "well", "value": "B7"}]},
    ]
    records = Records(database)
    for index, summary in enumerate(summaries):
        records.add(Sample(id=str(index), **summary, created_at=f"2030-01-0{index + 1}T00:00:00.000000Z"))
    assert [int(record.id) for record in records.page(Sample, where, 10)] == expected


def three_spectra(monkeypatch, meanwhile):
    """Each takes a transaction of its own, and `meanwhile` is called between the second and the third."""
    new_rows, axis = spectrum_store._new_rows, np.arange(3.0)

    def interrupted(portion):
        if portion[0].chemical == "c":
            meanwhile()
        return new_rows(portion)

    monkeypatch.setattr(spectrum_store, "_VALUES_AT_A_TIME", len(axis))
    monkeypatch.setattr(spectrum_store, "_new_rows", interrupted)
    return [StoredSpectrum(name, "file", "cm-1", axis, axis + place) for place, name in enumerate("abc")]


def stored_numbers(database):
    with database.reading() as connection:
        return [row.number for row in connection.execute(tables.spectra.select())]


def test_others_add_and_delete_while_a_library_is_stored(database, monkeypatch):
    store, library, other = SpectrumStore(database), Sample(), Sample()

    def meanwhile():
        store.add(other, content[:1])
        Records(database).delete(other.id, lambda: None)

    store.add(library, content := three_spectra(monkeypatch, meanwhile))
    assert [one.y.tolist() for one in store.spectra(library.id).values()] == [[0, 1, 2], [1, 2, 3], [2, 3, 4]]
    assert len(stored_numbers(database)) == 3


def test_a_library_that_would_fill_the_disk_is_not_begun(database, monkeypatch):
    monkeypatch.setattr(database, "free_bytes", lambda: 100)
    with pytest.raises(UnavailableError, match="no room"):
        SpectrumStore(database).add(Sample(), three_spectra(monkeypatch, lambda: pytest.fail("It was begun.")))


def test_spectra_that_a_kill_left_without_a_library_are_swept(database, tmp_path, monkeypatch):
    (killed := tmp_path / "killed").mkdir()
    content = three_spectra(monkeypatch, lambda: back_up(tmp_path, killed / FILE_NAME))
    SpectrumStore(database).add(Sample(), content[:1])
    SpectrumStore(database).add(Sample(), content)
    with closing(Database(killed)) as reopened:
        assert stored_numbers(reopened) == [1, 2, 3]
        SpectrumStore(reopened).sweep()
        assert stored_numbers(reopened) == [1]

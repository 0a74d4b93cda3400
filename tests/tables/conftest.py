import pytest

from regcli.tables.read import read_sheet


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    """Read this text, or these bytes, as a file."""
    monkeypatch.chdir(tmp_path)

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(tmp_path / name, **options)

    return read


@pytest.fixture
def columns(sheet):
    """Read a file and take all its columns, as lists by name."""

    def read(content, drop_missing=False, **options):
        found = sheet(content, **options)
        taken = found.take(range(len(found.names)), drop_missing=drop_missing)
        return {column.name: column.values.tolist() for column in taken.columns}

    return read

"""A release's recorded home: its files, and how they are saved and restored.

A folder that is named after a commit holds `manifests/`, and for each kind of database `rows.json`
and the audit logs that the commit wrote. `python -m tests.releases.record` makes one.
"""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config

import deskfleet.store

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/manifests"))
SITE = "SITE"
"""Stands for the address of the test's site, in manifests and rows."""


def prepare(home):
    """The keys are no secret, and evidence is kept whatever today's date."""
    (home / "keys").mkdir(0o700, parents=True)
    for name in ("signing", "redaction"):
        (home / "keys" / name).write_bytes(f"test {name} key".encode().ljust(32))
    (home / "id").symlink_to("0123456789abcdef")
    with (home / "config.yaml").open("a") as settings:
        settings.write("\nretention_days: 36500\n")


def manifest(release, name, site, folder):
    text = (HERE / release / "manifests" / f"{name}.yaml").read_text()
    (path := folder / f"{name}.yaml").write_text(text.replace(SITE, site.address))
    return path


def folder_of(release, url):
    return HERE / release / ("postgresql" if url else "sqlite")


def save(release, home, url, site):
    folder = folder_of(release, url)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(home / "batches", folder / "batches", ignore=shutil.ignore_patterns("*.prom"))
    tables = (
        f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]"
        for name, rows in rows_in(home, url).items()
        if rows and name != "commits"  # its tokens matter only while a transaction is retried
    )
    text = "{\n" + ",\n".join(tables) + "\n}\n"
    (folder / "rows.json").write_text(text.replace(site.address, SITE))


def restore(release, home, url, site):
    """With the release's own schema, as it left it. Returns its rows, by table."""
    folder = folder_of(release, url)
    prepare(home)
    shutil.copytree(folder / "batches", home / "batches")
    saved = json.loads(
        (folder / "rows.json").read_text().replace(f'{SITE}\\"', f'{site.address}\\"')
    )
    (version,) = saved.pop("alembic_version")
    options = config.Config()
    scripts = Path(deskfleet.store.__file__).with_name("migrations")
    options.set_main_option("script_location", str(scripts))
    with _connected(home, url) as connection:
        options.attributes["connection"] = connection
        command.upgrade(options, version["version_num"])
        for table in _tables(connection):
            binary = [each.name for each in table.c if isinstance(each.type, sa.LargeBinary)]
            for row in saved.get(table.name, ()):
                data = {name: row[name] and row[name].encode("latin-1") for name in binary}
                connection.execute(table.insert(), row | data)
            if url and (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return saved


def rows_in(home, url):
    """Every row of every table, with bytes as Latin-1 text."""
    with _connected(home, url) as connection:
        return {
            table.name: [
                {k: v.decode("latin-1") if isinstance(v, bytes) else v for k, v in row.items()}
                for row in connection.execute(
                    table.select().order_by(*table.primary_key)
                ).mappings()
            ]
            for table in _tables(connection)
        }


def _tables(connection):
    (schema := sa.MetaData()).reflect(connection)
    return schema.sorted_tables


@contextmanager
def _connected(home, url):
    address = sa.make_url(url or f"sqlite:///{home / 'deskfleet.db'}")
    engine = sa.create_engine(address.set(drivername="postgresql+psycopg") if url else address)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()

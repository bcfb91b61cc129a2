"""A manifest is packed on one host, whose files then vanish, and unpacked in another home."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
import yaml

from deskfleet.errors import HostError, InputError
from deskfleet.fleet import bundles
from deskfleet.manifest import load_manifest
from deskfleet.operations.retention import collect_garbage, expire_bundles
from deskfleet.sandbox.image._image import _Inputs
from deskfleet.settings import Settings
from deskfleet.store import Store
from deskfleet.writes._identity import identity_of
from deskfleet.writes._stored_check import serialize_check, stored_task
from deskfleet_network.proxy import CertificateAuthority
from tests.support.store import start_next_run

INVOICE = b"".join(bytes([n]) * 2**20 for n in range(2)) + b"the end"
WRITE = {
    "name": "post",
    "match": {"region": [0, 0, 9, 9]},
    "key": {"entry": "1"},
    "receipt": {"command": {"argv": ["true"], "cwd": "/"}},
}


@pytest.fixture
def worker(tmp_path):
    return Settings(home=tmp_path / "worker", cache=tmp_path / "cache", retention_days=0)


@pytest.fixture
def store(worker):
    with Store(worker) as store:
        yield store


@pytest.fixture
def source(tmp_path):
    """The submitter's folder."""
    source = tmp_path / "source"
    (source / "app/empty").mkdir(parents=True)
    (source / "app/run").write_text("#!/bin/sh\n")
    (source / "app/run").chmod(0o755)
    (source / "app" / os.fsdecode(b"caf\xe9")).touch()
    (source / "app/passwords").symlink_to("../password")
    (source / "password").write_text("correct horse")
    (source / "invoice.pdf").write_bytes(INVOICE)
    (source / "ca.pem").write_text(
        CertificateAuthority.load(tmp_path / "authority").certificate_pem
    )
    return source


def manifest_in(source, **fields):
    task = {"id": "t", "prompt": "Go.", "launch": ["true"], "model": {"provider": "script"}}
    task |= {"image": "erp", "inputs": {"a.pdf": "invoice.pdf"}, "writes": [WRITE]}
    task |= {"secrets": {"erp": {"file": "password"}}}
    images = {"erp": {"files": {"/opt/app": "app"}, "authorities": ["ca.pem"]}}
    document = {"version": 1, "images": images, "tasks": [task | fields]}
    (source / "manifest.yaml").write_text(yaml.safe_dump(document))
    return load_manifest(source / "manifest.yaml")


def submit(manifest, store, batch="b-1"):
    store.batches.create(batch, bundles.pack(manifest, store, batch), "container", submitted=True)
    return store.batches.task_of(store.runs.latest(batch)[0])


def sql(worker, statement):
    with closing(sqlite3.connect(worker.home / "deskfleet.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def blobs(worker):
    return [content for (content,) in sql(worker, "SELECT content FROM blobs")]


def identity(task, base):
    claim = identity_of(task.writes[0], task)
    lookup = serialize_check(task.writes[0], task)
    return _Inputs.read(task.image).record(base).digest, claim.digest, claim.terms, lookup


def test_a_worker_gets_the_same_inputs_image_and_writes(source, store, worker):
    manifest = manifest_in(source)
    before = identity(manifest.tasks[0], worker.cache)
    stored = submit(manifest, store)
    shutil.rmtree(source)

    task = bundles.unpack(stored, store, worker)

    assert task.inputs["a.pdf"].read_bytes() == INVOICE
    assert identity(task, worker.cache) == before
    store.runs.finish(start_next_run(store, "b-1").id, status="verified")
    store.batches.create("b-2", manifest, "container")
    assert store.history.was_verified(start_next_run(store, "b-2").id, any_task=True)


def test_the_ledger_keeps_the_authorities_that_a_receipt_needs(source):
    (task,) = manifest_in(source).tasks
    certificate, lookup = (source / "ca.pem").read_text(), serialize_check(task.writes[0], task)
    shutil.rmtree(source)
    with stored_task(lookup) as later:
        assert [path.read_text() for path in later.image.authorities] == [certificate]


def test_equal_content_is_stored_once_and_packing_twice_changes_nothing(source, store, worker):
    packed = bundles.pack(manifest_in(source), store, "b-1")
    count = len(blobs(worker))
    shutil.copy(source / "invoice.pdf", source / "copy.pdf")
    submit(manifest_in(source, inputs={"b.pdf": "copy.pdf"}), store, "b-2")
    assert bundles.pack(packed, store, "b-1") == packed
    assert len(blobs(worker)) == count


def test_a_secret_is_left_where_it_is(source, store, worker):
    task = bundles.unpack(submit(manifest_in(source), store), store, worker)
    assert task.secrets["erp"].file == source / "password"
    assert not [blob for blob in blobs(worker) if b"correct horse" in blob]


def test_a_secret_among_an_images_files_is_refused(source, store, worker):
    (source / "app/other-name").hardlink_to(source / "password")
    with pytest.raises(InputError, match="other-name is a secret's file"):
        submit(manifest_in(source), store)
    assert blobs(worker) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", len(INVOICE)), ("MAX_FILES", 6)])
def test_over_a_limit_nothing_is_stored(source, store, worker, monkeypatch, limit, value):
    monkeypatch.setattr(bundles, limit, value)
    with pytest.raises(InputError, match=f"more than {value:,}"):
        submit(manifest_in(source), store)
    assert blobs(worker) == []


def test_a_pipe_cannot_be_bundled(source, store):
    os.mkfifo(source / "app/pipe")
    with pytest.raises(InputError, match="pipe cannot be carried: it is not a file"):
        submit(manifest_in(source), store)


def test_a_command_never_runs_in_another_folder_than_its_own(source, store, worker):
    stored = submit(manifest_in(source, setup=[["./reset"]]), store)
    shutil.rmtree(source)
    with pytest.raises(HostError, match=f"{source}, and this worker has no such folder"):
        bundles.unpack(stored, store, worker)


def test_a_changed_copy_is_replaced(source, store, worker):
    stored = submit(manifest_in(source), store)
    task = bundles.unpack(stored, store, worker)
    task.inputs["a.pdf"].write_bytes(INVOICE[:9])
    (task.image.files["/opt/app"] / "run").unlink()

    assert bundles.unpack(stored, store, worker) == task
    assert task.inputs["a.pdf"].read_bytes() == INVOICE
    assert os.access(task.image.files["/opt/app"] / "run", os.X_OK)


def test_a_damaged_blob_is_refused_until_the_file_is_submitted_again(source, store, worker):
    stored = submit(manifest_in(source), store)
    sql(worker, "UPDATE blobs SET content = x'00' WHERE length(content) = 7")
    with pytest.raises(HostError, match="damaged in the database"):
        bundles.unpack(stored, store, worker)

    submit(manifest_in(source), store, "b-2")
    assert bundles.unpack(stored, store, worker).inputs["a.pdf"].read_bytes() == INVOICE


def test_files_expire_with_the_last_batch_that_needs_them(source, store, worker):
    for batch in ("b-1", "b-2"):
        task = bundles.unpack(submit(manifest_in(source), store, batch), store, worker)
    for batch, kept in (("b-1", True), ("b-2", False)):
        store.batches.close(batch, "stopped")
        collect_garbage(store, worker)
        assert (bool(blobs(worker)), task.inputs["a.pdf"].exists()) == (kept, kept)
    assert b"the end" not in (worker.home / "deskfleet.db").read_bytes()


def test_the_files_of_a_batch_that_was_never_stored_go_after_a_day(source, store, worker):
    bundles.pack(manifest_in(source), store, "b-1")
    assert expire_bundles(store, worker) == 0
    sql(worker, f"UPDATE batch_blobs SET at = {time.time() - 86_401}")
    expire_bundles(store, worker)
    assert blobs(worker) == []


def test_a_logins_files_are_carried_and_its_secrets_file_never_is(source, store, worker):
    site = {"start_url": "https://erp.example/", "egress": {"allow": ["erp.example"]}}
    login = {"signed_in": {"http": {"url": "https://erp.example/me"}}, "image": "erp"}
    login |= {"secrets": {"erp": {"file": "password"}}, "inputs": {"a.pdf": "invoice.pdf"}}

    def load(**keys):
        document = {
            "version": 1,
            "defaults": site | {"model": {"provider": "script"}},
            "images": {"erp": {"authorities": ["ca.pem"]}},
            "logins": {"erp": login | {"prompt": "Sign in."} | keys},
            "tasks": [{"id": "t", "prompt": "Go.", "login": "erp"}],
        }
        (source / "manifest.yaml").write_text(yaml.safe_dump(document))
        return load_manifest(source / "manifest.yaml")

    with pytest.raises(InputError, match="is a secret's file"):
        submit(load(inputs={"a.txt": "password"}), store)
    stored = submit(load(), store)
    shutil.rmtree(source)

    [account] = bundles.unpack(stored, store, worker).login.accounts

    assert account.task.inputs["a.pdf"].read_bytes() == INVOICE
    assert account.task.image.authorities[0].read_text().startswith("-----BEGIN")

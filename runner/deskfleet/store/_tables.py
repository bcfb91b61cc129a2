"""The current schema. A change here needs a migration, and a test compares the two."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    false,
)

from deskfleet.store._sql import JSON, Text

# Stored names that differ from the code's: `holds` are pauses, `releases` are unpauses, `exhibits`
# are approvals' attachments, a `round` is a submission's number, and a run's `driver` is its
# operator.

REVISION = "0005"

metadata = MetaData()

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("manifest", Text, nullable=False),
    Column("backend", Text, nullable=False),
    Column("spec", Text, nullable=False),
    Column("dry_run", Boolean, nullable=False),
    Column("created", Float, nullable=False),
    Column("ended", Float, index=True),
    Column("name", Text),
    Column("max_parallel", Integer),
    Column("deadline", Float),
    Column("version", Text, nullable=False),
    Column("home", Text),
    Column("submitter", Text),
    Column("storing", Float),
    Column("killed_by", Text),
    Column("killed_why", Text),
    Column("killed_at", Float),
    # Totals of its runs, so that a budget is one row however large the batch.
    Column("tokens", BigInteger, nullable=False),
    Column("priced_usd", Float, nullable=False),
    Column("unpriced_runs", Integer, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("batch", Text, ForeignKey("batches.id"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("spec", Text),
    Column("spec_version", Integer, nullable=False),
    Column("proof", Text, index=True),
    # The fencing token: only this run may act for the task.
    Column("current_run", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("keep_days", Float),
    # Its provenance. The row's cells are JSON, and are erased with the spec.
    *(Column(name, Text) for name in ("trial_of", "model", "application", "cells")),
    Column("checked", Boolean, nullable=False),
    # The same for the same work in any batch.
    Column("identity", Text, index=True),
    # For each of its row's columns, the writes and checks that can prove its value.
    Column("proofs", JSON),
    # The name of the login that it signs in for. Such a task is none of the batch's own.
    Column("login", Text),
    # The digest of the blob that holds the login it names, which its spec leaves out.
    Column("uses_login", Text),
    # Its rows' cells as a search compares them. It is erased with them.
    Column("search", Text),
    # For an id with typed values: its identity as its cells spell it.
    Column("untyped_identity", Text, index=True),
    Index("tasks_by_position", "batch", "position"),
)

# The identities that a task's rows had before they were corrected, here or in a results workbook.
ancestors = Table(
    "ancestors",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("identity", Text, primary_key=True, index=True),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("answer", JSON),
    Column("steps", Integer, nullable=False),
    Column("refusals", Integer, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost_usd", Float),
    Column("unreported_requests", Integer, nullable=False),
    Column("backend", Text, nullable=False),
    Column("doing", Text),
    Column("waiting_on", Text),
    Column("driver", Text, key="operator"),
    Column("keeper", Text),
    Column("audit_head", Text),
    Column("killed_by", Text),
    Column("killed_why", Text),
    Column("started", Float),
    Column("expires", Float, index=True),
    Column("ended", Float),
    Column("lock", Text),
    Column("retries", Integer, nullable=False),
    Column("losses", Integer, nullable=False),
    Column("worker", Text),
    Column("lease", Text),
    Column("machine", Text),
    Column("cause", Text),
    Column("headline", Text),
    Column("unsettled", JSON),
    Column("otherwise", Text),
    Column("proved", JSON),
    Column("sent_input", Boolean, nullable=False, server_default=false()),
    Column("again", Boolean, nullable=False, server_default=false()),
    Column("login", Text),
    Column("account", Text),
    Column("captured", JSON),
    Column("message", Text),
    Column("corrected_by", Text),
    Column("changes", JSON),
    Column("driven_by", Text),
    ForeignKeyConstraint(["batch", "task"], ["tasks.batch", "tasks.id"]),
    Index("runs_by_status", "status", "batch", "position"),
    Index("runs_by_position", "batch", "position"),
    Index("runs_by_end", "ended", "batch", "position"),
    Index("runs_by_lease", "lease", "ended"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("public_key", Text, nullable=False),
    Column("slots", Integer, nullable=False),
    Column("lease", Text, nullable=False, index=True),
    Column("joined", Float, nullable=False),
    Column("seen", Float, nullable=False),
    Column("expires", Float, nullable=False),
    Column("draining", Boolean, nullable=False),
    Column("unfit", Text),
)

hosts = Table(
    "hosts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("destination", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("python", Text, nullable=False),
    Column("backend", Text, nullable=False),
    Column("slots", Integer),
    Column("metrics", Text),
    Column("systemd", Boolean, nullable=False),
)

commits = Table(
    "commits",
    metadata,
    Column("token", Text, primary_key=True),
    Column("at", Float, nullable=False, index=True),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run", Text, ForeignKey("runs.id"), nullable=False),
    Column("step", Integer, nullable=False),
    Column("action", Text, nullable=False),
    Column("rule", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("asked", Float, nullable=False),
    Column("expires", Float, nullable=False),
    Column("decided", Float),
    Column("by", Text),
    Column("why", Text),
)

writes = Table(
    "writes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("origin", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("attempt", Integer, nullable=False),
    Column("phase", Text),
    Column("run", Text, ForeignKey("runs.id")),
    Column("key", JSON),
    Column("lookup", Text),
    Column("changed", Float, nullable=False),
    Column("record", Text, index=True),
    Column("place", JSON),
    Column("seen", Float),
    # For a write with typed values: those three as its cells spell them.
    Column("untyped_record", Text, index=True),
    Column("untyped_place", JSON),
    Column("untyped_terms", Text),
)

write_history = Table(
    "write_history",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("write", Text, ForeignKey("writes.id"), nullable=False, index=True),
    Column("at", Float, nullable=False),
    Column("event", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("why", Text),
)

pauses = Table(
    "holds",
    metadata,
    Column("target", Text, primary_key=True),
    Column("by", Text, nullable=False),
    Column("why", Text),
    Column("since", Float, nullable=False),
    Column("run", Text),
)

breakers = Table(
    "breakers",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("state", Text, nullable=False),
    # Set during an outage, so that a claim can respect the backoff.
    Column("paused_at", Float),
    Column("paused_until", Float),
)

releases = Table(
    "releases",
    metadata,
    Column("target", Text, primary_key=True),
    Column("by", Text, nullable=False),
    Column("why", Text),
    Column("at", Float, nullable=False),
)

blobs = Table(
    "blobs",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

batch_blobs = Table(
    "batch_blobs",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("digest", Text, ForeignKey("blobs.digest"), primary_key=True, index=True),
    Column("at", Float, nullable=False),
)

attachments = Table(
    "exhibits",
    metadata,
    Column("approval", Text, primary_key=True),
    Column("run", Text, ForeignKey("runs.id"), nullable=False),
    Column("details", JSON, nullable=False),
    Column("png", LargeBinary),
)

audit_logs = Table(
    "audit_logs",
    metadata,
    Column("run", Text, ForeignKey("runs.id"), primary_key=True),
    Column("home", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("task_days", Float),
    Column("host_days", Float, nullable=False),
    Column("lines", Integer, nullable=False),
    Column("whole", Boolean, nullable=False),
    Index("audit_logs_by_home", "home", "whole"),
)

audit_lines = Table(
    "audit_lines",
    metadata,
    Column("run", Text, ForeignKey("audit_logs.run"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("line", LargeBinary, nullable=False),
)

holdings = Table(
    "holdings",
    metadata,
    Column("home", Text, primary_key=True),
    Column("run", Text, ForeignKey("audit_logs.run"), primary_key=True),
)

submissions = Table(
    "submissions",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("round", Integer, nullable=False),
    Column("since", Float, nullable=False, index=True),
    Column("stopped", Text),
)

refusals = Table(
    "refusals",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("worker", Text, primary_key=True),
    Column("why", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("by", Text, nullable=False),
    Column("revoked", Float),
    Column("jobs", JSON),
)

# One row for each time that a job was published.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("definition", JSON, nullable=False),
    Column("published", Float, nullable=False),
    Column("by", Text, nullable=False),
    Column("removed", Float),
)

job_batches = Table(
    "job_batches",
    metadata,
    # No foreign key, since the row is stored before its batch.
    Column("batch", Text, primary_key=True),
    Column("job", Text, nullable=False, index=True),
    Column("version", Text, ForeignKey("jobs.id"), nullable=False),
    Column("file", Text),
    Column("digest", Text, nullable=False),
    Column("request", Text, nullable=False, unique=True),
    Column("announces", Boolean, nullable=False),
    Column("announced", Float),
    # Set while `serve` runs it, so that the next `serve` can go on with it.
    Column("running_since", Float),
)

# The last result of each task that was offered to its job's webhook.
deliveries = Table(
    "deliveries",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("run", Text, nullable=False),
    Column("sent", Text),
    Column("failures", Integer, nullable=False),
    Column("due", Float),
)

totp_steps = Table(
    "totp_steps",
    metadata,
    # A digest of the seed, and the last time step whose code was used.
    Column("seed", Text, primary_key=True),
    Column("step", BigInteger, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    Column("identity", Text, primary_key=True),
    Column("sign_ins", Integer, nullable=False),
    # Sessions in a row that another holder's sign-in seems to have ended.
    Column("displaced", Integer, nullable=False),
    Column("one_session_until", Float),
)

account_holders = Table(
    "account_holders",
    metadata,
    Column("account", Text, primary_key=True),
    Column("holder", Text, primary_key=True),
    Column("batch", Text),
    Column("lease", Text),
    # Its login says `one_session`.
    Column("alone", Boolean, nullable=False),
    Column("used", Float, nullable=False),
    Column("expires", Float, nullable=False),
)

routines = Table(
    "routines",
    metadata,
    Column("batch", Text, primary_key=True),
    Column("name", Text, primary_key=True, index=True),
    Column("state", Text, nullable=False),
    Column("changed", Float, nullable=False),
)

# What a teaching run typed and sent. It is erased with the run's other texts.
traces = Table(
    "traces",
    metadata,
    Column("run", Text, primary_key=True),
    Column("content", Text, nullable=False),
)

import deskfleet

batch = deskfleet.run("tasks.yaml", backend="container", parallel=4)
for run in batch.runs:
    print(run.task, run.status, run.answer)
raise SystemExit(0 if batch.ok else 1)

"""The reader's process. It takes a line of JSON and a workbook, and answers with a pickle.

A pickle holds a repeated cell once, so that a small file cannot fill the parent's memory.
"""

import gc
import io
import json
import pickle
import resource
import sys
import zipfile

from deskfleet.workbook._sheet import (
    MAX_UNPACKED_BYTES,
    SAVE_AGAIN,
    Request,
    Workbook,
    WorkbookError,
)


def main() -> None:
    memory, seconds, *request = json.loads(sys.stdin.buffer.readline())
    _limit(resource.RLIMIT_AS, memory)
    _limit(resource.RLIMIT_CPU, seconds)
    _limit(resource.RLIMIT_CORE, 0)
    gc.disable()  # millions of small lists, and no cycles among them
    answer: Workbook | WorkbookError
    try:
        answer = _read(sys.stdin.buffer.read(), Request(*request))
    except WorkbookError as error:
        answer = error
    except MemoryError:
        raise
    except Exception as error:  # the libraries pass on whatever their zip and XML readers raise
        answer = WorkbookError(f"cannot be read as a workbook: {error!s:.200}", SAVE_AGAIN)
    pickle.dump(answer, sys.stdout.buffer)


def _limit(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or most < soft:
        resource.setrlimit(kind, (most, hard))


def _read(data: bytes, request: Request) -> Workbook:
    if not data.startswith(b"PK"):
        from deskfleet.workbook._xls import read_xls

        return read_xls(data, request)
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // 1024**2
        raise WorkbookError(f"unpacks to more than {limit} MiB", "Save the sheet as CSV.")
    parts = set(archive.namelist())
    if "content.xml" in parts:
        from deskfleet.workbook._ods import read_ods

        return read_ods(archive, request)
    if "xl/workbook.bin" in parts:
        raise WorkbookError("is a binary workbook (xlsb)", SAVE_AGAIN)
    if any(part.endswith(".iwa") for part in parts):
        raise WorkbookError("is a Numbers document", "In Numbers, export it to Excel or CSV.")
    from deskfleet.workbook._xlsx import read_xlsx

    return read_xlsx(archive, data, request)


if __name__ == "__main__":
    main()

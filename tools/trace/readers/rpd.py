"""The database of ROCm's rocmProfileData tracer."""

import numpy as np

from wavesmith.tools.trace.events import Kind, Trace
from wavesmith.tools.trace.files.database import Database
from wavesmith.tools.trace.readers import columns

_OPERATIONS = """
SELECT O.start, O."end", O.gpuId, O.queueId, L.api_id AS correlation_id, C.size,
    coalesce(nullif(D.string, ''), N.string, T.string) AS name,
    K.workgroupX * K.workgroupY * K.workgroupZ AS workgroup_size, K.groupSegmentSize, K.privateSegmentSize,
    K.gridX * K.gridY * K.gridZ
        * iif(F.string = 'hipExtModuleLaunchKernel', 1, K.workgroupX * K.workgroupY * K.workgroupZ) AS grid_size
FROM rocpd_op O
LEFT JOIN rocpd_string D ON D.id = O.description_id
LEFT JOIN rocpd_string T ON T.id = O.opType_id
LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) L ON L.op_id = O.id
LEFT JOIN rocpd_api A ON A.id = L.api_id
LEFT JOIN rocpd_string F ON F.id = A.apiName_id
LEFT JOIN rocpd_kernelapi K ON K.api_ptr_id = L.api_id
LEFT JOIN rocpd_string N ON N.id = K.kernelName_id
LEFT JOIN rocpd_copyapi C ON C.api_ptr_id = L.api_id
"""
_UNLINKED_OPERATIONS = """
SELECT O.*, coalesce(nullif(D.string, ''), T.string) AS name
FROM rocpd_op O LEFT JOIN rocpd_string D ON D.id = O.description_id LEFT JOIN rocpd_string T ON T.id = O.opType_id
"""
_ONLY_WORK = "WHERE coalesce(T.string, '') NOT IN ('Barrier', 'Marker', 'InternalMarker')"


def recognises(database: Database) -> bool:
    return database.has("rocpd_op")


def read(database: Database, trace: Trace) -> None:
    trace.whole_run = True
    linked = not database.damaged and database.has("rocpd_api", "rocpd_api_ops", "rocpd_kernelapi", "rocpd_copyapi")
    for table in database.tables((_OPERATIONS if linked else _UNLINKED_OPERATIONS) + _ONLY_WORK):
        columns.add_kernels(trace, table)
    for table in database.tables("SELECT *, id AS correlation_id FROM api", "api"):
        calls = table.texts("apiname")
        marker = [call == "UserMarker" for call in calls]
        names = np.where(marker, np.array(table.texts("args"), object), np.array(calls, object)).tolist()
        columns.add(trace, table, np.where(marker, columns.range_kinds(names), Kind.API), names)

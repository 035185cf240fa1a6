"""The baseline: the predecessor's tables and queries behind Starlette, with nothing else in the way.

The queries are written from its behaviour. There is no authentication, validation, logging or metrics, and
each thread keeps a connection of its own.
"""

import re
import sys
import threading
import uuid

import pymysql
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks import corpus
from hawkins_core.settings.database import Address
from tests.support.mariadb import PREDECESSOR_DUMP

_NAMES = "fragmentId topic subTopic content sourceAgent importance linearTicketRef isDeprecated createdAt"
_SELECT = "SELECT * FROM vecna_hive WHERE"
_RECALL = f"""{_SELECT} topic = %s AND is_deprecated = 0 ORDER BY importance = 5 DESC,
    created_at > NOW() - INTERVAL 6 MONTH DESC, importance DESC, created_at DESC LIMIT %s"""
_SEARCH = f"""{_SELECT} MATCH(content) AGAINST(%s) AND is_deprecated = 0
    ORDER BY importance DESC, created_at DESC LIMIT %s"""
_INSERT = "INSERT INTO vecna_hive (fragment_id, topic, content, source_agent, importance{}) VALUES ({})"


def _connect(url):
    address = Address.parse(url)
    return pymysql.connect(
        host=address.host,
        port=address.port,
        user=address.user,
        password=address.password or "",
        database=address.database,
        autocommit=True,
        ssl_disabled=True,
    )


def fill(url, size):
    table = re.search(r"CREATE TABLE `vecna_hive`.*?;", PREDECESSOR_DUMP.read_text("utf-8"), re.DOTALL)[0]
    with _connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(table)
        for batch in corpus.batches(size):
            cursor.executemany(
                _INSERT.format(", created_at", "%s, %s, %s, %s, %s, %s"),
                [
                    (f.fragment_id, f.topic, f.content, f.source_agent, f.importance, f.created_at)
                    for f in batch
                ],
            )
        cursor.execute("ANALYZE TABLE vecna_hive")


def application(url):
    local, names = threading.local(), _NAMES.split()

    def run(statement, *values):
        if not hasattr(local, "connection"):
            local.connection = _connect(url)
        with local.connection.cursor() as cursor:
            cursor.execute(statement, values)
            return [
                dict(zip(names, (*row, bool(deprecated), created.isoformat() + ".000Z"), strict=True))
                for *row, deprecated, created in cursor.fetchall()
            ]

    def recall(request):
        topic = request.path_params["topic"]
        found = run(_RECALL, topic, int(request.query_params.get("limit", 20)))
        return JSONResponse({"topic": topic, "count": len(found), "fragments": found})

    def search(request):
        query = request.query_params["query"]
        found = run(_SEARCH, query, int(request.query_params.get("limit", 20)))
        return JSONResponse({"query": query, "count": len(found), "fragments": found})

    def store(body):
        """At importance 3, where the predecessor looks for no duplicate."""
        new = str(uuid.uuid4())
        run(
            _INSERT.format("", "%s, %s, %s, %s, 3"), new, body["topic"], body["content"], body["source_agent"]
        )
        return run(f"{_SELECT} fragment_id = %s", new)[0]

    async def connect(request):
        fragment = await run_in_threadpool(store, await request.json())
        return JSONResponse({"fragment": fragment, "deduplicated": False}, 201)

    return Starlette(
        routes=[
            Route("/v1/recall/{topic}", recall),
            Route("/v1/search", search),
            Route("/v1/connect", connect, methods=["POST"]),
        ]
    )


if __name__ == "__main__":
    uvicorn.run(application(sys.argv[1]), port=int(sys.argv[2]), log_level="error", access_log=False)

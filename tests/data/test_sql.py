import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from support import make_study
from trial import assert_reads_as_trial, refusal, trial

from shared.data.formats import sql
from shared.data.source import Source

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def url():
    """A throw-away PostgreSQL that holds the trial."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "these tests need PostgreSQL's server: apt-get install postgresql"
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL, timeout=120)

        run("initdb", "-U", "site", "-A", "scram-sha-256", "--pwfile=password", "--no-sync", "--no-locale", "-EUTF8")
        free.close()
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            url = f"postgresql://site:{PASSWORD}@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as db:
                db.execute("create table trial (id text, weight int, depth real, smoker char(9), t bool, y numeric)")
                db.cursor().executemany("insert into trial values (%s, %s, %s, %s, %s::int::bool, %s)", trial().rows())
                db.execute("create function wipe() returns int as 'delete from trial returning 1' language sql")
            yield url
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def test_postgresql_gives_the_same_rows(url, small_batches):
    assert_reads_as_trial(Source(url=url, query="select * from trial where id like 'P%' order by id;"))


def test_rows_stream(url):
    endless = Source(url=url, query="with recursive r(t) as (select 1 union all select t from r) select t from r")
    assert "limit of 10" in refusal(endless, make_study(0, limits={"max_rows": 10}), outcome=False)


@pytest.mark.parametrize(
    "query", ["select wipe() as t", "delete from trial returning *", "select 1; commit; select wipe()"]
)
def test_a_query_cannot_write(url, query):
    refusal(Source(url=url, query=query), make_study(0), outcome=False)
    assert_reads_as_trial(Source(url=url, query="select * from trial order by id"))


def test_errors_name_the_cause_but_no_password_or_value(url):
    cases = {
        "refused the user or the password": Source(url=url.replace("site:", "other:"), query="select 1"),
        "does not exist": Source(url=url + "x", query="select 1"),
        "must look like": Source(url=url.replace("://", " "), query="select 1"),
        '"trail"': Source(url=url, query="select * from trail"),
        "InvalidTextRepresentation": Source(url=url, query="select id::int as t from trial"),
        "UndefinedTable": Source(url=url, query="select id::regclass as t from trial"),
        "no rows": Source(url=url, query="select * from trial where false"),
    }
    for cause, source in cases.items():
        message = refusal(source)
        assert cause in message
        assert PASSWORD not in f"{message} {source} {source!r}" and "p00" not in message.lower()


def test_a_server_that_is_silent_or_absent(monkeypatch):
    monkeypatch.setattr(sql, "CONNECT_SECONDS", 2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        source = Source(url=f"postgresql://site@127.0.0.1:{ours.getsockname()[1]}/db", query="select 1")
        assert "nothing listens" in refusal(source)
        ours.listen()
        assert "did not answer in time" in refusal(source)


def test_sqlite(tmp_path):
    url = f"sqlite:///{tmp_path}/site.db"
    assert "does not exist" in refusal(Source(url=url, query="select 1"))
    with closing(sqlite3.connect(tmp_path / "site.db")) as db, db:
        db.execute("create table trial (id, weight, depth, smoker, t, y)")
        db.executemany("insert into trial values (?, ?, ?, ?, ?, ?)", trial().rows())
    assert "may only read" in refusal(Source(url=url, query="delete from trial returning *"))
    assert_reads_as_trial(Source(url=url, query="select * from trial"))

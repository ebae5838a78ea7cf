"""The child process: Ctrl-C, threads, forks and its end."""

import concurrent.futures
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pytest

import sumac

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")

ENDLESS = "SELECT sum(i % 7) FROM range(1000000000000000) t(i)"
PRELUDE = """
import os, signal, sys, sumac
sumac.sql("SELECT 1")
print(sumac._child.child()._process.pid, flush=True)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def start():
    """Runs a script in a process group of its own, and returns it with the pid of its engine."""
    started = []

    def run(script):
        command, pipe = [sys.executable, "-W", "ignore", "-c", PRELUDE + script], subprocess.PIPE
        started.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True))
        return started[-1], int(started[-1].stdout.readline())

    yield run
    for python in started:
        with python:
            python.kill()


def test_ctrl_c_cancels_and_keeps_the_database(start, tmp_path):
    python, _ = start(f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
sumac.sql("CREATE TABLE kept AS SELECT 42")
try:
    sumac.sql("COPY (SELECT 1) TO '{tmp_path}/begun.csv'; {ENDLESS}")
except KeyboardInterrupt:
    print(sumac.sql("FROM kept").fetchall())
""")
    wait_until((tmp_path / "begun.csv").exists)
    os.killpg(python.pid, signal.SIGINT)
    assert python.communicate(timeout=30)[0] == "[(42,)]\n"


def test_interruptions_at_any_moment_never_give_a_wrong_answer():
    def interrupt(*_):
        raise KeyboardInterrupt

    table = pa.table({"i": range(400_000)})
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for step in range(1, 40):
            result = None
            try:
                signal.setitimer(signal.ITIMER_REAL, step / 4000)
                result = sumac.sql("FROM t", t=table)
                result.arrow()
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                pass
            try:
                assert result is None or result.arrow().equals(table)
            except sumac.InterfaceError as error:
                assert "interrupted" in str(error)
            assert sumac.sql("SELECT ?", [step]).fetchall() == [(step,)]
    finally:
        signal.signal(signal.SIGALRM, before)


def test_an_exit_handler_can_commit(tmp_path):
    program = """
import atexit, sys, sumac
atexit.register(lambda: con.commit())
con = sumac.connect(sys.argv[1])
con.execute("CREATE TABLE t AS SELECT 7")
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    with sumac.connect(tmp_path) as con:
        assert con.execute("FROM t").fetchall() == [(7,)]


def test_the_child_ends_with_python(start):
    python, engine = start("result = sumac.sql('FROM range(1000000000000)')")
    assert python.wait(30) == 0
    assert not is_running(engine)


def test_the_child_ends_if_python_is_killed_though_a_fork_lives(start, tmp_path):
    python, engine = start(f"""
con = sumac.connect()
if os.fork() == 0:
    try:
        con.execute("SELECT 1")
    except sumac.OperationalError as error:
        print("fork" in str(error), sumac.sql("SELECT 2").fetchall(), flush=True)
    sys.stdin.read()
    os._exit(0)
con.execute("COPY (SELECT 1) TO '{tmp_path}/begun.csv'; {ENDLESS}")
""")
    assert python.stdout.readline() == "True [(2,)]\n"
    wait_until((tmp_path / "begun.csv").exists)
    python.kill()
    wait_until(lambda: not is_running(engine))


def test_one_child_serves_every_connection_and_opens_no_socket(con):
    other = sumac.connect()
    engine = con._link.child._process.pid
    assert other._link.child._process.pid == engine
    assert not [
        link for fd in Path(f"/proc/{engine}/fd").iterdir() if "socket" in (link := os.readlink(fd)) and fd.name != "2"
    ]


def test_the_death_of_the_child_is_an_error(con):
    threading.Timer(0.05, con._link.child._process.kill).start()
    for query in (ENDLESS, "SELECT 1"):
        with pytest.raises(sumac.OperationalError, match="ended by signal 9"):
            con.execute(query)
    assert sumac.sql("SELECT 1").fetchall() == [(1,)]


def test_connections_run_at_once_and_close_stops_one(con, tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        endless = pool.submit(con.execute, f"COPY (SELECT 1) TO '{tmp_path}/begun.csv'; {ENDLESS}")
        try:
            wait_until((tmp_path / "begun.csv").exists)
            sums = pool.map(
                lambda n: sumac.sql("SELECT sum(x) FROM t", t=pa.table({"x": [n, n]})).fetchall(), range(40)
            )
            assert list(sums) == [[(2 * n,)] for n in range(40)]
        finally:
            con.close()
        assert isinstance(endless.exception(30), sumac.OperationalError)


def test_paths_follow_the_working_folder(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.csv").write_text(f"name,n\n{name},1\n")
        monkeypatch.chdir(tmp_path / name)
        assert sumac.sql("FROM 't.csv'").fetchall() == [(name, 1)]

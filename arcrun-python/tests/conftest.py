import json
import os
import pathlib
import subprocess
import sys
import textwrap
import time

import arcrun
import pytest

PROJECT = pathlib.Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path


@pytest.fixture
def app():
    with arcrun.App("runs.db") as app:
        yield app


@pytest.fixture
def cli():
    """The stock binary, on the same store."""

    def run(*words, status=0):
        binary = os.environ.get("ARCRUN", PROJECT / "target/debug/arcrun")
        ran = subprocess.run(
            [binary, "--json", "--store", "runs.db", *words], capture_output=True, text=True, timeout=60, check=False
        )
        assert ran.returncode == status, ran.stdout + ran.stderr
        reply = json.loads(ran.stdout)
        return reply["data"] if reply["ok"] else reply

    return run


@pytest.fixture
def program():
    """Starts a program of its own, in which `app` is defined and `note` adds a line to the file `notes`."""
    started = []

    def start(code, *arguments):
        prelude = """
            import asyncio, os, signal, sys, time
            import arcrun
            signal.signal(signal.SIGINT, signal.default_int_handler)
            app = arcrun.App("runs.db")
            def note(*words):
                with open("notes", "a") as notes:
                    notes.write(" ".join(map(str, words)) + "\\n")
        """
        command = [sys.executable, "-c", textwrap.dedent(prelude) + textwrap.dedent(code), *arguments]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def notes():
    path = pathlib.Path("notes")
    return path.read_text().splitlines() if path.exists() else []


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)


def output_of(process):
    printed, complaints = process.communicate(timeout=60)
    assert (process.returncode, complaints) == (0, "")
    return printed.strip()

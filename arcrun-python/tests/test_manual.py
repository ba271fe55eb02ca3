"""The programs of the README and the manual do what they say."""

import pathlib
import re
import subprocess
import sys

from conftest import PROJECT


def run(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=60, check=True).stdout


def test_the_programs_of_the_manual_run():
    text = (PROJECT / "README.md").read_text() + (PROJECT / "docs/python.md").read_text()
    programs = re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(programs) == text.count("```python")
    for name, code in programs:
        pathlib.Path(name).write_text(code)
    assert run("welcome.py") == "Hello, Ada! Hello, Ben!\n"
    assert re.fullmatch(r"charged under \w{32}\ntold ada\n900\n", run("shop.py"))
    assert [run("shop.py"), run("prices.py")] == ["900\n", "4\n"]
    assert "Success" in run("-m", "mypy", "--strict", "welcome.py", "shop.py", "prices.py")
    assert "1 passed" in run("-m", "pytest", "test_shop.py")


def test_the_stubs_say_what_the_native_module_has():
    assert "Success" in run("-m", "mypy.stubtest", "arcrun._native")

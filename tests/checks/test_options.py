"""The options in a plan's scripts, against the help of the programs that they are given to."""

import re
import shlex
import subprocess
from functools import cache

import pytest
from helpers import planned, program

from railwright.checks import testplan
from railwright.evidence.design_index import DesignIndex

DESIGNS = [
    {"platform": "hgx-b300", "nodes": 4, "tenants": [{"name": "red", "racks": [1], "trays": "1-2"}]},
    {"platform": "gb200-nvl72", "racks": 1, "architecture": "superpod-infiniband"},
]
SLURM = ("sbatch", "srun", "salloc", "sinfo")
HELP = dict.fromkeys(SLURM, ("slurm-client", "--help")) | {
    "ibnetdiscover": ("infiniband-diags", "--help"),
    "dig": ("bind9-dnsutils", "-h"),
    "ping": ("iputils-ping", "-h"),
    "curl": ("curl", "--help", "all"),
    "chronyd": ("chrony", "--help"),
    "chronyc": ("chrony", "--help"),
    "busybox udhcpc": ("busybox", "--help"),
}
WORD = r"""(?:"[^"]*"|'[^']*'|\$\(\(.*?\)\)|[^\s|;&<>()`])+"""
OPTION = re.compile(r"[-+]+[A-Za-z][\w-]*")


@cache
def files():
    found = []
    for design in (planned(**keys) for keys in DESIGNS):
        site, nodes = DesignIndex(design), design.nodes["device"]
        found += testplan.plan_files(site, nodes, testplan.stages(site, nodes))
    return found


def spelled_out(text):
    """Without comments and broken lines, and with arrays in the place of their names."""
    text = re.sub(r"(?m)^#SBATCH", "sbatch", text).replace("\\\n", " ")
    text = re.sub(r"(?m)^\s*#.*", "", text)
    arrays = dict(re.findall(r"(?m)^(\w+)=\((.*)\)$", text))
    defaults = {name: value for name, (value, _) in testplan.settings().items()}
    arrays |= {name: defaults.get(whence, "") for name, whence in re.findall(r'read -ra (\w+) <<< "\$(\w+)"', text)}
    text = re.sub(r"(?m)^\w+=\(.*\)$", "", text)
    text = re.sub(r"\$\{\w+(?:\[@\]|:)\+((?:[^{}]|\{[^{}]*\})*)\}", r"\1", text)
    return re.sub(r'"\$\{(\w+)\[@\]\}"', lambda one: arrays.get(one[1], one[0]), text)


def calls(name, text):
    """The words of each call. A function that hands its arguments on to the program stands for it."""
    text = spelled_out(text)
    wrappers = re.findall(rf"(?m)^(\w+)\(\) \{{\n.* {name} .*\$\{{@", text)
    for words in re.findall(rf"(?<![\w./-])(?:{'|'.join((name, *wrappers))})((?: +{WORD})+)", text):
        yield re.findall(WORD, words)


def own(name, words):
    """Slurm's options end where the command begins, and each expansion is taken to give 1."""
    kept = []
    for word in words:
        if name in SLURM and not word.startswith("-") and kept[-1:] != ["--nodelist"]:
            break
        kept += shlex.split(re.sub(r"\$\(.*\)|\$\{.*?\}|\$\w+", "1", word))
    return tuple(kept)


@cache
def given(name):
    texts = (text for path, text in files() if path.endswith(".sh"))
    lines = (line for path, text in files() if path == "README.md" for line in re.findall(r"`(.*?)`", text))
    return sorted({own(name, words) for text in {*texts, *lines} for words in calls(name, text)})


def options_of(words):
    """Letters after one dash are an option each."""
    found = (one[0] for word in words if (one := OPTION.match(word)))
    return {own for one in found for own in ([f"-{x}" for x in one[1:]] if re.match(r"-\w", one) else [one])}


@pytest.fixture
def run(tmp_path):
    """Slurm's programs ask DNS for a controller unless they find a configuration."""
    (tmp_path / "slurm.conf").write_text(
        "ClusterName=t\nSlurmctldHost=localhost\nAuthType=auth/none\nTaskPlugin=task/affinity\n"
    )

    def output(name, *words):
        first, *rest = name.split()
        command, env = [program(first, HELP[name][0]), *rest, *words], {"SLURM_CONF": str(tmp_path / "slurm.conf")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60, check=False)
        return done.stdout + done.stderr

    return output


def undocumented(options, text):
    """dig takes `no` before a keyword, and any start of one that fits no other."""
    known = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text))
    keywords = set(re.findall(r"\+(?:\[no\])?([a-z][\w-]*)", text))

    def is_keyword(word):
        return word in keywords or sum(one.startswith(word) for one in keywords) == 1

    return {one for one in options - known if not (one[0] == "+" and is_keyword(one[1:].removeprefix("no")))}


@pytest.mark.parametrize("name", HELP)
def test_every_option_is_in_its_programs_help(run, name):
    options, text = options_of(word for words in given(name) for word in words), run(name, *HELP[name][1:])
    wrong = {"-9", "--nodefil", "+nonsense", "+t"}
    assert options
    assert undocumented(options | wrong, text) == wrong


@pytest.mark.parametrize("name", SLURM)
def test_slurm_parses_every_call_with_its_values(run, name, tmp_path):
    """It reads its options in turn, so it gets to --version only if all before were good."""
    for path, text in files():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    version = run(name, "--version")
    assert [words for words in given(name) if run(name, *words, "--version") != version] == []
    assert run(name, "--time=soon", "--version") != version


def test_options_are_found_in_arrays_functions_and_broken_lines():
    text = r"""#SBATCH --mem=0
on=(srun --overlap --nodelist)
# ping -z
get() {
  shown curl -q "${@:2}" \
    -o /dev/null
}
get "$1" ${CA:+--cacert "$CA"} | tail -n 1
"${on[@]}" "$2" ping -D "$3" > -x
"""
    found = {
        name: options_of(word for words in calls(name, text) for word in own(name, words))
        for name in ("sbatch", "srun", "curl", "ping")
    }
    assert found == {
        "sbatch": {"--mem"},
        "srun": {"--overlap", "--nodelist"},
        "curl": {"-q", "-o", "--cacert"},
        "ping": {"-D"},
    }

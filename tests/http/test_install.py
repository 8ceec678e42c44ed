"""What `make install` lays down, and that the Debian package's files agree with the rest."""

import re
import shutil
import subprocess

import pytest
from support import REPOSITORY, Daemon, build_dir


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def make(*words):
    run("make", "-C", REPOSITORY, "--assume-old=all", f"BUILD={build_dir()}", *words)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def test_the_installed_programs_run_a_job(prefix, tmp_path):
    elsewhere = ["env", f"--chdir={tmp_path}"]
    with Daemon(tmp_path, binary=prefix / "bin/nnbenchd", prefix=elsewhere, opencl=False) as daemon:
        client = [prefix / "bin/nnbench", "run", "lenet", "--url", daemon.url, "--runs", "1"]
        run(*client, cwd=tmp_path)
        assert daemon.job(1)["result"]["verify"]["status"] == "passed"
        assert daemon.request("GET", "/").status == 200


def test_a_staged_install_keeps_the_config_and_can_be_undone(tmp_path):
    stage = tmp_path / "a stage"
    settings = [f"DESTDIR={stage}", "PREFIX=/usr"]
    make("install", *settings)
    assert files_under(stage) >= {
        "usr/lib/systemd/system/nnbenchd.socket",
        "usr/lib/sysusers.d/nnbenchd.conf",
        "usr/lib/udev/rules.d/60-nnbenchd.rules",
        "usr/share/man/man1/nnbench.1",
        "usr/share/man/man8/nnbenchd.8",
        "usr/share/bash-completion/completions/nnbench",
        "usr/share/doc/nnbenchd/configuration.md",
    }
    unit = (stage / "usr/lib/systemd/system/nnbenchd.service").read_text()
    assert "\nExecStart=/usr/bin/nnbenchd --config /etc/nnbenchd/nnbenchd.conf\n" in unit

    config = stage / "etc/nnbenchd/nnbenchd.conf"
    config.write_text("board_name = mine\n")
    make("install", *settings)
    make("uninstall", *settings)
    assert files_under(stage) == {"etc/nnbenchd/nnbenchd.conf"}
    assert config.read_text() == "board_name = mine\n"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert f"ExecStart={prefix}/bin/nnbenchd --config {prefix}/etc/" in units[0].read_text()
    done = run("systemd-analyze", "verify", "--man=no", *units)
    assert "nnbenchd" not in done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("systemd-sysusers"), reason="systemd is not installed")
def test_the_user_gets_the_groups_of_the_gpu(prefix, tmp_path):
    (tmp_path / "etc").mkdir()
    description = prefix / "lib/sysusers.d/nnbenchd.conf"
    plan = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", description).stderr
    assert all(words in plan for words in ("user 'nnbenchd'", "group 'video'", "group 'render'"))


@pytest.mark.skipif(not shutil.which("setfacl"), reason="acl is not installed")
def test_the_udev_rule_adds_access_and_takes_none(prefix, tmp_path):
    text = (prefix / "lib/udev/rules.d/60-nnbenchd.rules").read_text()
    rules = [line for line in text.splitlines() if not line.startswith("#")]
    assert len(rules) == 2
    for rule in rules:
        assert re.findall(r"(\w+)[+:]?=\"", rule) == ["RUN"], "it assigns no group or mode"
        node = tmp_path / "node"
        node.unlink(missing_ok=True)
        node.touch()
        node.chmod(0o646)
        command = rule.split('RUN+="')[1].rstrip('"').replace("nnbenchd", "4321")
        run(*command.replace("$devnode", str(node)).split())
        entries = run("getfacl", "--numeric", "--omit-header", node).stdout.split()
        assert entries == ["user::rw-", "group::r--", "group:4321:rw-", "mask::rw-", "other::rw-"]
    assert re.search(r"^Depends: acl,", (REPOSITORY / "debian/control").read_text(), re.MULTILINE)


def test_every_line_of_the_example_config_is_valid(prefix, tmp_path):
    example = (prefix / "etc/nnbenchd/nnbenchd.conf").read_text()
    settings = re.findall(r"^#(\w+ = .*)$", example, re.MULTILINE)
    assert len(settings) > 10
    (tmp_path / "all.conf").write_text("\n".join([*settings, "hub = true"]))
    run(prefix / "bin/nnbenchd", "--config", tmp_path / "all.conf", "--list-devices")


def test_the_man_page_has_every_option(prefix):
    options = set(re.findall(r"--[a-z-]+", run(prefix / "bin/nnbenchd", "--help").stdout))
    page = (prefix / "share/man/man8/nnbenchd.8").read_text().replace("\\-", "-")
    assert options == set(re.findall(r"^\.BI? (--[a-z-]+)", page, re.MULTILINE))


def test_the_package_has_our_version_and_build_dependencies(prefix):
    version = run(prefix / "bin/nnbenchd", "--version").stdout.split()[-1]
    assert (REPOSITORY / "debian/changelog").read_text().startswith(f"nnbenchd ({version}) ")
    lists = (REPOSITORY / "tools/packages").glob("run.*.txt")
    needed = {name for path in lists for name in path.read_text().split()}
    control = (REPOSITORY / "debian/control").read_text()
    declared = set(re.findall(r"^ ([a-z0-9.+-]+)(?: \(.*\))?,$", control, re.MULTILINE))
    assert needed - declared == {"gcc", "libc6-dev", "make", "curl"}

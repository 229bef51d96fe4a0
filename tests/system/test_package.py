import re
import shutil
import subprocess

from conftest import BIN, ROOT

BUILD = BIN.parent


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_package_has_the_programs_their_libraries_and_the_unit():
    (package,) = (BUILD / "package").glob("*.deb")
    files = re.findall(r" \./(\S+)$", output_of("dpkg-deb", "--contents", package), re.MULTILINE)
    programs = {f"usr/bin/{name}" for name in ("kgtrain", "kgserve", "kgctl")}
    assert programs | {"usr/lib/systemd/system/kgserve.service"} <= set(files)
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libgrpc++", "libdnnl", "libssl", "libopenblas"))
    assert "-dev" not in depends


def test_the_chart_has_the_programs_version():
    version = output_of(BIN / "kgserve", "--version").strip()
    assert f"appVersion: {version}\n" in (ROOT / "deploy/helm/kgserve/Chart.yaml").read_text()


def test_another_project_finds_and_uses_the_installed_client(address, tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    shutil.move(tmp_path / "first", tmp_path / "moved")
    prefix = f"-DCMAKE_PREFIX_PATH={tmp_path / 'moved'}"
    output_of("cmake", "-S", ROOT / "examples/client", "-B", tmp_path / "build", "-GNinja", prefix)
    output_of("cmake", "--build", tmp_path / "build")
    answers = output_of(tmp_path / "build/ask", address, "Uruguay", "language")
    assert answers.splitlines()[0] == "Spanish"

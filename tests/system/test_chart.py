"""The Helm chart: against a real API server, and with its containers' commands run as processes."""

import contextlib
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml

import kgserve
from conftest import BIN, GEOGRAPHY, ROOT, UNDER_MPI, Daemon, certify, eventually, version_of

CHART = ROOT / "deploy/helm/kgserve"
TRAINING = "training.enabled=true", "training.dataClaim=facts", "training.minMrr=0.3"
GUARDED = "tls.secret=keys", "tokens.secret=tokens"
SHARDED = "sharding.shards=2", "training.ranks=2", "training.mpiRepository=kgserve-mpi"
CASES = {
    "plain": ("insecure=true",),
    "job": (*TRAINING, "tls.secret=keys", "tls.clientAuth=true", "models.existingClaim=facts"),
    "sharded-and-with-a-release-name-that-is-just-as-long": (*TRAINING, *GUARDED, *SHARDED),
    "everything-and-a-release-name-as-long-as-helm-allows": (
        *TRAINING,
        *GUARDED,
        "training.schedule=0 3 * * *",
        "autoscaling.enabled=true",
        "serviceMonitor.enabled=true",
        "server.podSpec.nodeSelector.pool=large",
        "server.extraArgs={--max-calls=4096}",
    ),
}


def helm(*args, values=(), fails=False):
    command = ["helm", *map(str, args), *(f"--set={value}" for value in values)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode != 0) == fails, result.stdout + result.stderr
    return result


def render(*values):
    objects = yaml.safe_load_all(helm("template", "graph", CHART, values=values).stdout)
    return {(found["kind"], found["metadata"]["name"]): found for found in objects if found}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        holders = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [holder.getsockname()[1] for holder in holders]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yields a kubeconfig, and a function that calls the API."""
    folder = tmp_path_factory.mktemp("cluster")
    certify(folder, "ca")
    certify(folder, "server", "ca")
    (folder / "tokens.csv").write_text("admin,admin,1,system:masters\n")
    store, peers, port = free_ports(3)
    commands = [
        f"etcd --listen-client-urls=http://127.0.0.1:{store} --listen-peer-urls=http://127.0.0.1:{peers}"
        f" --advertise-client-urls=http://127.0.0.1:{store}",
        f"kube-apiserver --etcd-servers=http://127.0.0.1:{store} --secure-port={port}"
        " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
        " --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv"
        " --service-account-issuer=test --service-account-key-file=server.crt"
        " --service-account-signing-key-file=server.key --service-cluster-ip-range=10.0.0.0/24"
        " --disable-admission-plugins=ServiceAccount",
    ]
    url = f"https://127.0.0.1:{port}"
    trust = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=folder / "ca.crt")
    )
    opener = urllib.request.build_opener(trust, urllib.request.ProxyHandler({}))

    def api(path, body=None):
        headers = {"Authorization": "Bearer admin", "Content-Type": "application/json"}
        request = urllib.request.Request(url + path, body and json.dumps(body).encode(), headers)
        try:
            return opener.open(request, timeout=60).read().decode()
        except urllib.error.HTTPError as error:
            raise OSError(error.read().decode()) from None

    def answers(path):
        with contextlib.suppress(OSError):
            return api(path)

    config = {
        "clusters": [
            {"name": "test", "cluster": {"server": url, "certificate-authority": "ca.crt"}}
        ],
        "users": [{"name": "test", "user": {"token": "admin"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    with contextlib.ExitStack() as running:
        log = running.enter_context((folder / "log").open("w"))
        for command in commands:
            process = running.enter_context(
                subprocess.Popen(command.split(), cwd=folder, stderr=log)
            )
            running.callback(process.kill)
        eventually(lambda: answers("/readyz"), seconds=180)
        strict = {"pod-security.kubernetes.io/enforce": "restricted"}
        api("/api/v1/namespaces", {"metadata": {"name": "strict", "labels": strict}})
        for kind in (
            ("monitoring.coreos.com", "v1", "ServiceMonitor"),
            ("kubeflow.org", "v2beta1", "MPIJob"),
        ):
            api("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition_of(*kind))
            eventually(lambda kind=kind: answers(f"/apis/{'/'.join(kind).lower()}s"))
        yield folder / "kubeconfig", api


def definition_of(group, version, kind):
    """The kind alone: its operator's schema is not checked."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def workloads_of(found):
    roles = found["spec"].get("mpiReplicaSpecs")
    return [{"spec": role} for role in roles.values()] if roles else [found]


def pod_of(found):
    spec = found["spec"]
    return (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec).get("template")


@pytest.mark.parametrize("release", CASES)
def test_kubernetes_accepts_the_release_and_its_pods(cluster, release):
    kubeconfig, api = cluster
    helm("lint", "--strict", CHART, values=CASES[release])
    where = release, CHART, "--kubeconfig", kubeconfig, "--namespace", "strict"
    helm("install", *where, values=CASES[release])
    helm("upgrade", *where, values=[*CASES[release], "image.tag=next"])
    objects = render(*CASES[release]).values()
    pods = [pod for found in objects for one in workloads_of(found) if (pod := pod_of(one))]
    assert len(pods) == {"plain": 1, "sharded": 6}.get(release.partition("-")[0], 3)
    for pod in pods:
        pod["metadata"]["name"] = "probe"
        api("/api/v1/namespaces/strict/pods?dryRun=All&fieldValidation=Strict", pod)


def test_unsafe_or_incomplete_values_are_refused():
    for values, cause in [
        ((), "insecure=true"),
        (("tls.secret=keys",), "insecure=true"),
        (("tokens.secret=tokens",), "insecure=true"),
        (("insecure=true", "training.shedule=@daily"), "shedule"),
        (("insecure=true", *TRAINING[:2]), "training.minMrr"),
        (("insecure=true", *TRAINING, "training.ranks=2"), "training.mpiRepository"),
        (("insecure=true", *TRAINING, *SHARDED, "training.schedule=@daily"), "MPIJob"),
    ]:
        assert cause in helm("template", CHART, values=values, fails=True).stderr


def test_memory_holds_two_versions():
    objects = render("insecure=true", "server.modelMemoryMiB=1000000", "server.bulkMemoryMiB=100")
    (container,) = pod_of(objects["Deployment", "graph-kgserve"])["spec"]["containers"]
    assert container["resources"]["limits"]["memory"] == "2000868Mi"


def command_of(found, volumes):
    """With its mounts under `volumes`, and on free ports of loopback."""
    (container,) = pod_of(found)["spec"]["containers"]
    mounts = "|".join(mount["mountPath"] for mount in container["volumeMounts"])
    words = (
        re.sub(f"(^|=)({mounts})", rf"\1{volumes}\2", word)
        for word in container["command"] + container["args"]
    )
    return [re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", word) for word in words]


def make_volumes(folder):
    for name in "models", "data", "tls", "auth":
        (folder / name).mkdir()
    certify(folder / "tls", "ca")
    certify(folder / "tls", "tls", "ca", names="DNS:graph-kgserve.default.svc")
    (folder / "auth/tokens").write_text("secret\n")
    shutil.copy(GEOGRAPHY, folder / "data/train.tsv")


def test_ranks_publish_to_shards_behind_a_router(tmp_path):
    make_volumes(tmp_path)
    objects = render(
        *GUARDED, *TRAINING, *SHARDED, "tls.clientAuth=true", "server.drainDelaySeconds=0"
    )
    (job,) = (found for (kind, _), found in objects.items() if kind == "MPIJob")
    launcher, _ = workloads_of(job)
    launch = [word.replace("/data", f"{tmp_path}/data") for word in command_of(launcher, tmp_path)]
    environment = {**UNDER_MPI, "PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(launch, env=environment, check=True, timeout=300)

    with contextlib.ExitStack() as running:

        def start(kind, name, rewrite=lambda word: word):
            _, *args = map(rewrite, command_of(objects[kind, name], tmp_path))
            return running.enter_context(Daemon(*args, listen=None))

        names = [f"graph-kgserve-shard-{index}" for index in range(2)]
        hosts = {f"{name}.default.svc:50051": start("StatefulSet", name).address for name in names}
        assert all(("Service", name) in objects for name in names)
        router = start(
            "Deployment",
            "graph-kgserve",
            lambda word: re.sub(r"[^=,]+:50051", lambda host: hosts[host[0]], word),
        )
        keys = {"tls_ca": "ca.crt", "tls_cert": "tls.crt", "tls_key": "tls.key"}
        options = {option: tmp_path / "tls" / name for option, name in keys.items()}
        with kgserve.Client(router.address, token="secret", **options) as client:
            assert len(client.predict("Uruguay", "language")) == 10


def test_the_containers_train_publish_serve_and_roll_back(tmp_path):
    make_volumes(tmp_path)
    published = tmp_path / "models/model.kge"
    checkpoint = tmp_path / "models/model.kge.checkpoint"

    def objects(*values):
        return render(
            *GUARDED, *TRAINING, "training.schedule=@daily", "server.drainDelaySeconds=0", *values
        )

    def job(name, *values):
        command = command_of(objects(*values)["CronJob", f"graph-kgserve-{name}"], tmp_path)
        environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def outcome(process):
        return process.communicate(timeout=300)[1], process.returncode

    deployment = objects()["Deployment", "graph-kgserve"]
    program, *args = command_of(deployment, tmp_path)
    assert program == "kgserve"
    with Daemon(*args, listen=None, ready=False) as daemon:
        daemon.tls = ssl.create_default_context(cafile=tmp_path / "tls/ca.crt")
        (container,) = pod_of(deployment)["spec"]["containers"]

        def probes():
            kinds = "startup", "liveness", "readiness"
            return [daemon.http(container[f"{kind}Probe"]["httpGet"]["path"])[0] for kind in kinds]

        assert probes() == [200, 200, 503]

        # An eviction, while the next run waits for the lock and then takes up the checkpoint.
        flags = "--patience=100000,--epochs=100000,--checkpoint-every=0.1"
        endless = f"training.args={{/data/train.tsv,{flags}}}"
        evicted = job("train", endless)
        eventually(checkpoint.exists)
        assert "failed to get lock" in outcome(job("rollback"))[0]
        successor = job("train", endless)
        evicted.terminate()
        assert "interrupted" in outcome(evicted)[0]
        assert any("resuming at epoch" in line for line in successor.stderr)
        successor.kill()
        outcome(successor)

        # Other settings meet that checkpoint.
        log, code = outcome(job("train"))
        assert (code, "starting afresh" in log, checkpoint.exists()) == (0, True, False)
        first = version_of(published)
        daemon.await_ready()
        assert probes() == [200, 200, 200]

        reseeded = "training.args={/data/train.tsv,--seed=1}"
        assert outcome(job("train", reseeded, "training.minMrr=0.99"))[1] == 3
        assert version_of(published) == first
        with kgserve.Client(
            daemon.address, tls_ca=tmp_path / "tls/ca.crt", token="secret"
        ) as client:
            assert outcome(job("train", reseeded))[1] == 0
            eventually(lambda: client.models()[0].version != first)
            assert outcome(job("rollback"))[1] == 0
            eventually(lambda: client.models()[0].version == first)

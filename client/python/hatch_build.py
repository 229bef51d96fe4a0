"""Generates the message classes from the repository's proto file, when the wheel is built."""

import re
import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROTO = "kgserve/v1/link_prediction.proto"


class GenerateMessages(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        out = Path(self.folder.name)
        include = Path(self.root).parents[1] / "proto"
        if protoc.main(
            ["protoc", f"-I{include}", f"--python_out={out}", f"--pyi_out={out}", PROTO]
        ):
            raise RuntimeError(f"cannot compile {PROTO}; build from a whole clone of kgserve")
        (out / "kgserve/v1/__init__.py").touch()
        build_data["force_include"][str(out / "kgserve/v1")] = "kgserve/v1"
        # Generated code refuses a runtime that is older than its generator.
        code = (out / PROTO.replace(".proto", "_pb2.py")).read_text()
        (generator,) = re.findall(r"Protobuf Python Version: (\S+)", code)
        build_data["dependencies"].append(f"protobuf>={generator}")

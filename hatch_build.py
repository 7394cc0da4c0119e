"""With DRIFTWISE_PREBUILT set to a folder of compiled kernels, the wheel holds them.

`make wheel` sets it. Any other build, such as pip's from a git URL, gives the source alone.
"""

import os

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrebuiltKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "standard" and (folder := os.environ.get("DRIFTWISE_PREBUILT")):
            build_data["force_include"][folder] = "driftwise/_prebuilt"
            build_data.update(pure_python=False, infer_tag=True)

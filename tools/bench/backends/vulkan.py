"""Vulkan compute shaders, in GLSL or SPIR-V."""

import importlib.util
import shutil
from pathlib import Path

from wavesmith.tools.bench.backends import plan as plans
from wavesmith.tools.bench.workload import Workload


def plan(workload: Workload, folder: Path) -> plans.Plan:
    assert workload.source
    compiled = workload.source.suffix == ".spv"
    module = workload.source if compiled else folder / "shader.spv"
    made = plans.for_driver("vulkan", workload, workload.complete_launch(), folder, module=str(module))
    if not compiled:
        made.compiler = workload.compiler or next(
            filter(shutil.which, ("glslangValidator", "glslc")), "glslangValidator"
        )
        is_glslc = "glslc" in Path(made.compiler).name
        stage = (
            ["-fshader-stage=comp", "--target-env=vulkan1.2"]
            if is_glslc
            else ["-S", "comp", "--target-env", "vulkan1.2"]
        )
        made.build = [[made.compiler, *stage, *workload.compiler_words, "-o", str(module), str(workload.source)]]
        if not shutil.which(made.compiler):
            made.obstacle = f"GLSL needs {made.compiler}. Install it (apt install glslang-tools), or give SPIR-V."
    if not importlib.util.find_spec("vulkan"):
        made.obstacle = "The Vulkan backend needs the vulkan package. Install Wavesmith's `vulkan` extra."
    return made

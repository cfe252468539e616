import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.launch import comparison, description, inputs
from wavesmith.tools.verify.tool import verify_kernel

ROW_SUMS = """
template <class T> __global__ void row_sums(const T* x, T* sums, int rows) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (row >= rows) return;
    T v = x[row * 32 + threadIdx.x % 32];
    for (int step = 16; step; step /= 2) v += __shfl_down_sync(~0u, v, step);
    v = __shfl_sync(~0u, v, 0);
    if (threadIdx.x % 32 == 5) sums[row] = v;
}
"""
SCALE = "__global__ void scale(float* x, float* y, int n) {{\nint i = blockIdx.x * blockDim.x + threadIdx.x;\n{}\n}}"
SCALE_ARGS = ["buffer:float:read:512:-1..1", "buffer:float:write:512:0", "scalar:int:512"]


@pytest.fixture
def verify(tmp_path):
    def run(reference, candidate, kernel="scale", kernel_args=SCALE_ARGS, **more):
        files = [tmp_path / ("reference.py" if "def " in reference else "reference.cu"), tmp_path / "candidate.hip"]
        for file, text in zip(files, (reference, candidate), strict=True):
            file.write_text(text)
        return verify_kernel(*map(str, files), kernel, [4], [128], kernel_args, **{"arch": "gfx942"} | more)

    return run


def test_a_port_by_name_is_wrong_only_on_wave64(verify):
    by_name = ROW_SUMS.replace("_sync(~0u, ", "(")
    arguments = ["buffer:double:read:512", "buffer:double:write:16", "scalar:int32:16"]
    result = verify(ROW_SUMS, by_name, "row_sums<double>", arguments, arch=None)
    assert result.outcome == "mismatch" and all("gfx942" in reason for reason in result.reasons)
    assert (result.outputs[0].wrong, result.outputs[0].worst_index % 2) == (8, 1)
    mended = verify(
        ROW_SUMS,
        by_name.replace("v, 0)", "v, 0, 32)").replace("v, step)", "v, step, 32)"),
        "row_sums<double>",
        arguments,
    )
    assert (mended.outcome, mended.deterministic, mended.outputs[0].exact) == ("match", True, True)
    assert "argument 2 = 15" in mended.trials and "gfx942 (wave64)" in mended.ran_on


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if (i < n) y[i] = fmaxf(x[i], 0) / 3.f * 1.0000002f;", None),
        ("if (i < n) y[i] = fmaxf(x[i], 0) / 3.003f;", "elements of argument 1 are wrong"),
        ("if (i < n && x[i] > 0) y[i] = x[i] / 3;", "was never written"),
        ("y[i] = fmaxf(x[i], 0) / 3;", "argument 2 = 511"),
        ("if (i < n) y[i] = x[i] = fmaxf(x[i], 0) / 3;", "changed argument 0"),
        ("if (i < n) y[i] = fmaxf(x[i], 0) / 3 + (x[i + 1] > 9);", "out_of_bounds at line 3"),
    ],
)
def test_against_a_python_reference(verify, body, reason):
    result = verify("def scale(x, y, n):\n    y[:n] = x[:n].clip(0) / 3", SCALE.format(body), seeds=1)
    if reason:
        assert result.outcome == "mismatch" and reason in result.reasons[0]
    else:
        assert result.outcome == "match" and 0 < result.outputs[0].max_ulp < 5


def test_schedules_expose_order_and_sums_keep_their_start(verify):
    arguments = [SCALE_ARGS[0], "buffer:float:write:1:0", SCALE_ARGS[2]]
    summed = verify(
        "def reference(x, y, n): return x[:n].sum()",
        SCALE.format("if (i < n) atomicAdd(y, x[i]);"),
        kernel_args=[arguments[0], "buffer:float:readwrite:1:0", arguments[2]],
    )
    assert (summed.outcome, summed.deterministic) == ("match", False)
    accumulating = SCALE.format("if (i < n) atomicAdd(y, x[i]);")
    assert verify(accumulating, accumulating, kernel_args=arguments).outcome == "match"
    lost = verify(accumulating, SCALE.format("if (i < n) y[0] += x[i];"), kernel_args=arguments)
    assert lost.outcome == "mismatch" and "update is lost" in lost.reasons[0]
    last_wins = SCALE.format("if (blockIdx.x == 0) y[0] = x[i];")
    racy = verify(last_wins, last_wins, kernel_args=arguments)
    assert racy.outcome == "mismatch" and "shuffled" in racy.reasons[0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"atol": 10}, "all zeros would pass"),
        ({"kernel_args": ["buffer:float:read:512:0", *SCALE_ARGS[1:]]}, "all zeros would pass"),
        ({"kernel_args": SCALE_ARGS[:2]}, "takes 3 arguments"),
        ({"kernel_args": [*SCALE_ARGS[:2], "scalar:float:512"]}, "is an integer of 4 bytes"),
        ({"kernel_args": ["buffer:float:read:100", *SCALE_ARGS[1:]]}, "reference itself has a fault, out_of_bounds"),
        ({"kernel": "scael"}, "undeclared identifier 'scael'"),
    ],
)
def test_a_check_that_proves_nothing_is_refused(verify, more, message):
    source = SCALE.format("if (i < n) y[i] = x[i] * 2;")
    with pytest.raises(WavesmithError, match=message):
        verify(source, source, **more)


def test_arrays_from_files_and_narrow_types(tmp_path):
    np.save(tmp_path / "a:b.npy", np.asfortranarray(np.arange(8).reshape(2, 4)))
    loaded = inputs.generate(description.argument(f"buffer:half2:read:4:{tmp_path}/a:b.npy"), 0, 0)
    assert (loaded.dtype, loaded.tolist()) == (np.float16, list(range(8)))
    values = inputs.generate(description.argument("buffer:bf16:read:99:1..2"), 0, 0)
    nudged = (values.view(np.uint16) + np.uint16(2)).view(values.dtype)
    assert comparison.errors(values, nudged, comparison.Tolerance(0, 0)).max_ulp == 2


def test_wide_integers_are_compared_exactly():
    found = comparison.errors(np.array([2**62]), np.array([2**62 + 1]), comparison.Tolerance(0, 0))
    assert (found.wrong, found.max_ulp) == (1, 1)


PARTS = st.sampled_from(
    ["scalar", "buffer", "float", "uint8", "bool", "int4", "read", "write", "3", "-1", "1..0", "0..2", "nan", ""]
)


@given(st.lists(PARTS | st.text(max_size=3), max_size=6))
def test_any_argument_is_generated_or_refused(parts):
    try:
        argument = description.argument(":".join(parts))
    except WavesmithError as error:
        assert "cannot be read" in str(error)
    else:
        assert inputs.generate(argument, 0, 0).size == argument.count


def test_determinism_is_unknown_until_a_shuffled_schedule_has_run(tmp_path):
    for name, factor in (("reference", 2), ("candidate", 3)):
        (tmp_path / f"{name}.cu").write_text(f"__global__ void fill(int* y) {{ y[threadIdx.x] = {factor}; }}\n")
    files = (str(tmp_path / f"{name}.cu") for name in ("reference", "candidate"))
    result = verify_kernel(*files, "fill", [1], [32], ["buffer:int:write:32"], arch="gfx942", seeds=1)
    assert (result.outcome, result.deterministic) == ("mismatch", None)

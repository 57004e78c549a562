"""The emulator traps planted faults, and the stand-in for `torch.mps` refuses bad launches."""

import pytest
import torch
from metal_emulation import needs_emulator
from metal_typecheck import prelude

from tanglewood._core import metal, runtime

pytestmark = needs_emulator
THREADS = 64

# Each line runs between the two halves of a sound kernel, which mirrors `x` within each group.
PLANTED = {
    "read past the end": ("y[i] = x[i + 1];", "out-of-bounds read of 4 bytes at byte 512"),
    "write before the start": ("(y - 1)[i] = 0;", "out-of-bounds write of 4 bytes at byte -4"),
    "write to an input": ("(Out<u32>(x))[i] = 0;", "forbidden write"),
    "local index": (f"if (t.index == {THREADS} - 1) s.words[t.index + 1] = 0;", "out-of-bounds"),
    "misaligned": ("y[i] = *In<u32>(In<u8>(x) + 1);", "misaligned"),
    "uninitialised": ("y[i] = s.spare;", "uninitialised read"),
    "uninitialised atomic": ("atomic_add(&s.count, 1);", "uninitialised read"),
    "no barrier after a write": (
        "s.words[t.index] = i; y[i] = s.words[t.index ^ 32];",
        "a barrier is missing",
    ),
    "warp barrier for the group": (
        "s.words[t.index] = i; warp_barrier(t); y[i] = s.words[t.index ^ 32];",
        "a barrier is missing",
    ),
    "lanes assumed in step": (
        "s.words[t.index] = i; y[i] = s.words[t.index ^ 1];",
        "a barrier is missing",
    ),
    "barrier for one warp": ("if (t.warp == 0) barrier(t);", "divergent"),
    "early return": ("if (t.index == 40) return; barrier(t);", "divergent"),
    "two barriers": ("if (t.warp == 0) barrier(t); else { y[i] = 1; barrier(t); }", "another"),
    "shuffle for some lanes": ("if (t.lane < 5) y[i] = shuffle(t, i, 0);", "divergent"),
    "shuffle from no lane": ("y[i] = shuffle(t, i, t.lane + 1);", "shuffle from lane 32"),
    "spin lock": ("while (atomic_load(Out<Atomic>(y)) != 12345) {}", "waits for another"),
    "division by zero": ("y[i] = 1 / x[i];", "division by zero"),
    "wide shift": ("y[i] = 1U << x[i];", "shift"),
    "signed overflow": ("y[i] = u32(i32(x[i]) * 0x7fffffff);", "signed overflow"),
}
SOUND, ORDER, SUBNORMAL = range(len(PLANTED), len(PLANTED) + 3)


def program(local_words=THREADS):
    lines = "\n".join(f"case {i}: {line} break;" for i, (line, _) in enumerate(PLANTED.values()))
    return f"""{prelude()}{runtime.embedded_text("kernel/dialect.kernel.h")}
namespace tanglewood {{
struct Params {{ u64 fault; }};
struct Shared {{ u32 spare; Atomic count; u32 words[{local_words}]; }};
TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> x, Out<u32> y) {{
  const u32 i = t.group * {THREADS} + t.index;
  s.words[t.index] = x[i];
  barrier(t);
  switch (p.fault) {{
    {lines}
    case {ORDER}: y[1 + atomic_add(Out<Atomic>(y), 1)] = i; return;
    case {SUBNORMAL}: y[i] = bits_of(f32_from_bits(x[i]) * 2.0F); return;
  }}
  y[i] = s.words[{THREADS} - 1 - t.index];
}}
}}
typedef tanglewood::Params TwParams;
typedef tanglewood::Shared TwShared;
typedef tanglewood::In<uint> TwBuffer1;
typedef tanglewood::Out<uint> TwBuffer2;
#define TW_BUFFERS(X) X(1) X(2)
#define TW_RUN(t, p, s) tanglewood::run(t, p, s, buffer1, buffer2)
TW_ENTRY(planted, {THREADS})
"""


@pytest.fixture(scope="module")
def kernel():
    return metal.stand_in().compile_shader(program()).planted


def run(kernel, fault, groups=2, spare=0):
    x = torch.arange(groups * THREADS, dtype=torch.int32)
    y = torch.zeros(len(x) + spare, dtype=torch.int32)
    kernel([fault, 0], x, y, threads=len(x), group_size=THREADS)
    return x, y


@pytest.mark.parametrize("fault", PLANTED)
def test_planted_fault_is_trapped_and_the_next_launch_runs(kernel, fault):
    with pytest.raises(RuntimeError, match=f"planted, group .*{PLANTED[fault][1]}"):
        run(kernel, list(PLANTED).index(fault))
    x, y = run(kernel, SOUND)
    assert torch.equal(y, x.view(-1, THREADS).flip(1).flatten())


def test_a_trap_quotes_its_line(kernel):
    with pytest.raises(RuntimeError, match=r"y\[i\] = x\[i \+ 1\]"):
        run(kernel, 0)


def test_groups_warps_and_lanes_run_in_random_order(kernel):
    x, y = run(kernel, ORDER, groups=16, spare=1)
    order = y[1:]
    assert torch.equal(order.sort().values, x)
    for part in (order[::THREADS] // THREADS, order[:32], order[::THREADS] % THREADS // 32):
        assert not torch.equal(part.sort().values, part)
    assert not torch.equal(run(kernel, ORDER, groups=16, spare=1)[1], y)


def test_subnormals_are_flushed_as_on_apple_gpus(kernel):
    assert not run(kernel, SUBNORMAL)[1].any()


def test_too_much_local_memory_is_refused():
    library = metal.stand_in().compile_shader(program(local_words=8192))
    with pytest.raises(RuntimeError, match="local memory exceeds"):
        _ = library.planted


def test_bad_launches_are_refused(kernel):
    x, y = run(kernel, SOUND)
    words = [SOUND, 0]
    for arguments, group_size, message in [
        ((words, x), THREADS, "nothing is bound to buffer 2"),
        ((words, y, y), THREADS, "overlap"),
        (([SOUND], x, y), THREADS, "buffer 0 has 8 bytes of the 16"),
        (([0] * 513, x, y), THREADS, "at most 4096"),
        ((b"bytes", x, y), THREADS, "unsupported argument type"),
        ((words, None, y), THREADS, "unsupported argument type"),
        ((words, x[::2], y), THREADS, "strides"),
        ((words, x[:0], y), THREADS, "empty tensor"),
        ((words, x.double(), y), THREADS, "float64"),
        ((words, x.view(torch.uint8)[1:], y), THREADS, "not aligned"),
        ((words, *[x] * 31), THREADS, "31 buffer slots"),
        ((words, x, y), 128, "size exceeds 64"),
        ((words, x, y), 48, "cut short"),
    ]:
        with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
            kernel(*arguments, threads=len(x), group_size=group_size)


def test_text_that_torch_would_refuse():
    with pytest.raises(UnicodeEncodeError):
        metal.stand_in().compile_shader("// \N{GREEK SMALL LETTER ALPHA}")
    with pytest.raises(SyntaxError, match="no kernel function"):
        metal.stand_in().compile_shader("int x;")

"""Creates, predicts and closes many times, and shares one model among threads: `soak.py CYCLES`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import outfold

#: The allocator may keep this much, and each cycle may not add more than a few bytes to it.
SLACK_BYTES = 8 << 20


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main(cycles: int) -> None:
    x = np.random.default_rng(0).normal(size=(30, 20))
    with outfold.run(x, target=x[:, 0], pipeline=["SNV", {"model": "Ridge"}]) as run, run.model as trained:
        content, expected = trained.to_bytes(), trained.predict(x)
    columns = {f"x_{at}": column for at, column in enumerate(x[:2].T)}
    block = {"feature_set_id": "f", "representation_id": "r", "observation_ids": ["a"], "sample_ids": ["a"]}
    block |= {"feature_names": ["v"], "values": [[1.0]]}  # type: ignore[list-item]

    def cycle() -> None:
        with outfold.load(content) as model, outfold.Source(columns) as source:
            assert np.array_equal(model.predict(x), expected)
            table = model.predict(source)
        assert np.allclose(outfold.Table(table)["y_pred"], expected[:2])
        table.__arrow_c_stream__()
        assert np.from_dlpack(outfold.data.collate({"feature_block": block}))[0, 0] == 1

    for _ in range(min(cycles, 1000)):
        cycle()
    before = resident_bytes()
    for _ in range(cycles):
        cycle()
    with outfold.load(content) as shared:

        def agrees(_: int) -> bool:
            return all(shared.predict(x[at % 30])[0] == expected[at % 30] for at in range(cycles))

        growth = resident_bytes() - before
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(agrees, range(8))), "threads disagree"
    assert outfold.live_handles() == 0, f"{outfold.live_handles()} handles are live"
    assert growth < SLACK_BYTES, f"memory grew by {growth} bytes"
    print(f"{cycles} cycles: memory grew by {growth // 1024} KiB, no handle is live, and 8 threads agree")


if __name__ == "__main__":
    main(int(sys.argv[1]))

"""Coverage-guided fuzzing of one parser: python benchmarks/fuzz.py PARSER [SECONDS]

Needs `pip install atheris`. Prints each input that raises anything but a `GqtError`, or that takes
over a second of CPU time, and exits non-zero if there was one.
"""

import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
with atheris.instrument_imports(include=["gqt", "gqt_engines"]):
    from gqt import GqtError
    from support.fuzzing import PARSERS, spoil

MOST_BYTES = 3_000


class Fuzzer:
    def __init__(self, name, seconds):
        self.name, self.seconds = name, seconds
        self.parser = PARSERS[name]
        self.seeds = self.parser.seeds()
        self.folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
        self.faults = set()
        self.executions = 0
        self.start, self.cpu_start = time.monotonic(), time.process_time()

    def mutate(self, data, most, seed):
        if seed % 2:
            return atheris.Mutate(data, most)
        return spoil(data.decode(errors="replace"), self.seeds, random.Random(seed)).encode()[:most]

    def execute(self, data):
        self.executions += 1
        before = time.process_time()
        try:
            self.parser.parse(data.decode(errors="replace"))
        except GqtError:
            pass
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self.report(f"{type(error).__name__} at {frame.filename}:{frame.lineno}", data)
        if (spent := time.process_time() - before) > 1:
            self.report(f"took {spent:.0f} s", data)
        if time.monotonic() - self.start > self.seconds:
            self.finish()

    def report(self, fault, data):
        if fault not in self.faults:
            self.faults.add(fault)
            path = self.folder / f"fault-{len(self.faults)}"
            path.write_bytes(data)
            print(f"{fault}: {path}", flush=True)

    def finish(self):
        wall, cpu = time.monotonic() - self.start, time.process_time() - self.cpu_start
        counts = f"{self.executions} executions, {len(self.faults)} faults"
        print(f"{self.name}: {counts} in {wall:.0f} s ({cpu:.0f} s of CPU)", flush=True)
        # libFuzzer takes any exception, SystemExit too, for a crash.
        os._exit(bool(self.faults))

    def run(self):
        corpus = self.folder / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(self.seeds):
            (corpus / str(number)).write_bytes(seed.encode())
        flags = [f"-max_len={MOST_BYTES}", f"-artifact_prefix={self.folder}/", "-timeout=120"]
        atheris.Setup([sys.argv[0], str(corpus), *flags], self.execute, custom_mutator=self.mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    Fuzzer(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 600).run()

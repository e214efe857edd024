"""Finding an interrupted validation again."""

import hashlib
import json
import platform

from rocmtrack.kinds.miopen.validation.engine import Engine
from rocmtrack.kinds.miopen.validation.journal import read_journal
from rocmtrack.kinds.miopen.validation.plan import Plan
from rocmtrack.kinds.miopen.validation.result import Result
from rocmtrack.machine import probe, software
from rocmtrack.model import Finding, counted
from rocmtrack.process import Environment
from rocmtrack.progress import say
from rocmtrack.tracking.settings import home


class Unfinished:
    """The journals of the same cases, run in the same way on the same kind of machine. `path` is for this job's.

    They are kept apart from the jobs' folders, which `sync` clears.
    """

    def __init__(self, plan: Plan, engine: Engine, env: Environment, uid: str) -> None:
        variables = {name: value for name, value in software.variables(env).items() if "VISIBLE" not in name}
        gpus = sorted({f"{gpu.arch} {gpu.cus}" for gpu in probe.kernel_gpus(env)})
        way = [engine.program, engine.verify, engine.iterations, variables, gpus, software.versions({}, env)]
        identity = json.dumps([[(case.name, case.options) for case in plan.cases], way])
        folder, key = home() / "resume", hashlib.sha256(identity.encode()).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        self._earlier = sorted(folder.glob(f"{key}-*"), key=lambda path: path.stat().st_mtime_ns)
        self.path = folder / f"{key}-{uid}-{platform.node()}.jsonl"

    def resume(self, plan: Plan) -> list[Result]:
        """The results of the latest. The plan gets a finding that says so."""
        if not self._earlier:
            say("No interrupted validation has these cases, options and variables. Starting from the top.")
            return []
        results = read_journal(self._earlier[-1])[1]
        host = self._earlier[-1].stem.split("-", 2)[2]
        message = f"{counted(len(results), 'result')} came from an interrupted validation on {host}."
        plan.findings.append(Finding("resumed", message))
        return results

    def forget(self) -> None:
        for path in [*self._earlier, self.path]:
            path.unlink(missing_ok=True)

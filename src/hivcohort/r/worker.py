"""The process that holds R. It answers calls from `bridge` until its pipe closes."""

import sys
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from hivcohort.errors import FitFailed, InputError
from hivcohort.r.bridge import HOW_TO_GET_R, Reply


class Session:
    def __init__(self) -> None:
        from rpy2 import rinterface

        rinterface.initr()
        self.r = rinterface
        self.base = rinterface.baseenv
        self.load = cache(self._load)
        self.guarded = self.load(str(Path(__file__).with_name("session.R")))["guarded"]

    def _load(self, source: str) -> Any:
        definitions = self.base["new.env"](parent=self.r.globalenv)
        self.base["sys.source"](source, envir=definitions)
        return definitions

    def to_r(self, value: Any) -> Any:
        if value is None:
            return self.r.NULL
        if isinstance(value, str):
            return self.r.StrSexpVector([value])
        if isinstance(value, bool | np.bool_):
            return self.r.BoolSexpVector([bool(value)])
        if isinstance(value, dict):
            return self.base["list"](**{name: self.to_r(item) for name, item in value.items()})
        array = np.asarray(value, dtype=np.float64)
        vector = self.r.FloatSexpVector.from_memoryview(memoryview(array.ravel(order="F")))
        if array.ndim > 1:
            vector.do_slot_assign("dim", self.r.IntSexpVector(array.shape))
        return vector

    def from_r(self, vector: Any) -> Any:
        if vector.typeof == self.r.RTYPES.STRSXP:
            return [" ".join(str(text).split()) for text in vector]
        return np.array(vector.memoryview() if len(vector) else [], dtype=np.float64)

    def answer(self, source: str, function: str, arguments: dict[str, Any]) -> Reply | Exception:
        outcome = _named(self.guarded(self.load(source)[function], self.to_r(arguments)))
        if "missing" in outcome:
            return InputError(f"R lacks the package {outcome['missing'][0]}. {HOW_TO_GET_R}")
        if "error" in outcome:
            return FitFailed(
                f"R stopped: {self.from_r(outcome['error'])[0]}", outcome["seconds"][0]
            )
        values = {name: self.from_r(item) for name, item in _named(outcome["value"]).items()}
        return Reply(values, tuple(self.from_r(outcome["warnings"])), outcome["seconds"][0])


def _named(items: Any) -> dict[str, Any]:
    return dict(zip(items.names, items, strict=True)) if len(items) else {}


def serve(pipe: Connection) -> None:
    try:
        session = Session()
    except Exception as error:
        clash = "R_getVar" in str(error)
        pipe.send("this rpy2 needs a newer R; with R 4.2, use rpy2 3.5" if clash else str(error))
        return
    pipe.send(None)
    while True:
        try:
            request = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(session.answer(*request))
        except Exception as bug:
            pipe.send(RuntimeError(f"{request[1]} in {request[0]}: {bug!r}"))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
